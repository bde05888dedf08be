#include "executor/aliasing.h"

#include <algorithm>

namespace edgeflow {

Status OutputAliasing::create(Heap& heap, const Graph& graph) {
  graph_ = &graph;
  EF_TRY(outputs_.create(heap, graph.outputs.size));
  return uses_.create(heap, graph.value_count);
}

void OutputAliasing::offer(Index output, void* memory, Index bytes) {
  outputs_[output].offered = memory;
  outputs_[output].offered_bytes = bytes;
}

void OutputAliasing::withdraw() {
  for (Output& output : outputs_) {
    output.offered = nullptr;
    output.input_offered = false;
  }
}

void OutputAliasing::find_uses(const Step* steps, Index first_node) {
  const auto node_count = static_cast<int32_t>(graph_->nodes.size());
  for (Uses& uses : uses_) uses = {};
  for (const Reference output : graph_->outputs) {
    if (output >= 0) uses_[output].last_reader = node_count;
  }
  for (int32_t i = node_count - 1; i >= 0; --i) {
    const Node& node = graph_->nodes[i];
    // Control flow may give an operand back as it is.
    const bool passes_on = steps[i].is_view() || steps[i].is_control_flow();
    int32_t last = kNoNode;
    for (Index j = 0; j < node.output_count; ++j) {
      Uses& result = uses_[node.first_output + j];
      if (i >= first_node && steps[i].stage == Stage::kRun && !passes_on) result.writer = i;
      if (passes_on) last = std::max({last, result.last_reader, result.last_indirect_reader});
    }
    for (const Reference input : node.inputs) {
      if (input < 0) continue;
      uses_[input].last_reader = std::max(uses_[input].last_reader, i);
      uses_[input].last_indirect_reader = std::max(uses_[input].last_indirect_reader, last);
    }
  }
}

bool OutputAliasing::can_replace(const Step* steps, Reference output, Reference input,
                                 Index first_safe_node) const {
  const int32_t writer = uses_[output].writer;
  const Uses& old = uses_[input];
  if (writer < first_safe_node || old.last_reader > writer || old.last_indirect_reader >= writer) {
    return false;
  }
  const Op& op = steps[writer].op;
  const Node& node = op.node();
  const MayOverwrite may_overwrite = op.requests().may_overwrite_input;
  for (Index i = 0; i < node.inputs.size; ++i) {
    if (node.inputs[i] != input) continue;
    if (!may_overwrite || !may_overwrite(op, output - node.first_output, i)) return false;
  }
  return true;
}

void OutputAliasing::plan(Step* steps, Tensor* values, Index first_node) {
  find_uses(steps, first_node);
  const auto cannot_fail = [](const Step& step) {
    return step.stage != Stage::kRun || step.is_view() || step.op.requests().cannot_fail;
  };
  const Index node_count = graph_->nodes.size();
  // Nothing fails from this node on.
  Index first_safe_node = node_count;
  while (first_safe_node > first_node && cannot_fail(steps[first_safe_node - 1])) --first_safe_node;

  Index first_overwrite = node_count;
  for (Index i = 0; i < outputs_.size(); ++i) {
    const Reference result = graph_->outputs[i];
    const auto input = static_cast<Reference>(graph_->input_count - outputs_.size() + i);
    Output& output = outputs_[i];
    output.tensor = result >= 0 && uses_[result].writer != kNoNode ? values + result : nullptr;
    output.replaceable_input = nullptr;
    output.matches_input = result >= 0 && input >= 0 && values[input].type == values[result].type &&
                           values[input].shape == values[result].shape;
    if (output.tensor && output.matches_input &&
        can_replace(steps, result, input, first_safe_node)) {
      output.replaceable_input = values + input;
      steps[uses_[result].writer].overwrites_input = true;
      first_overwrite = lesser(first_overwrite, uses_[result].writer);
    }
  }
  for (Index i = first_overwrite + 1; i < node_count; ++i) steps[i].cancellable = false;
}

void OutputAliasing::remember_arena() {
  for (Output& output : outputs_) {
    if (output.tensor) output.in_arena = output.tensor->data;
  }
}

void OutputAliasing::apply() const {
  // The caller may yet refuse a state of another shape, and then none must have changed.
  bool all_match = true;
  for (const Output& output : outputs_) {
    if (output.tensor) output.tensor->data = output.in_arena;
    all_match &= output.matches_input || !output.input_offered;
  }
  for (const Output& output : outputs_) {
    if (all_match && output.input_offered && output.replaceable_input) {
      output.tensor->data = output.replaceable_input->data;
    } else if (output.offered && output.tensor && output.tensor->bytes() == output.offered_bytes) {
      output.tensor->data = output.offered;
    }
  }
}

}  // namespace edgeflow
