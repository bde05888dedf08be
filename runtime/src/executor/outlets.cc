#include "executor/outlets.h"

#include <algorithm>

namespace edgeflow {

Status Outlets::create(Heap& heap, const Graph& graph) {
  graph_ = &graph;
  EF_TRY(outlets_.create(heap, graph.outputs.size));
  return uses_.create(heap, graph.value_count);
}

void Outlets::offer(Index output, void* memory, Index bytes) {
  outlets_[output].offered = memory;
  outlets_[output].offered_bytes = bytes;
}

void Outlets::withdraw() {
  for (Outlet& outlet : outlets_) {
    outlet.offered = nullptr;
    outlet.over_input = false;
  }
}

void Outlets::find_uses(const Op* ops, const Stage* stages, Index first_node) {
  const auto node_count = static_cast<int32_t>(graph_->nodes.size());
  for (Uses& uses : uses_) uses = {-1, -1, -1};
  for (const Reference output : graph_->outputs) {
    if (output >= 0) uses_[output].last_reader = node_count;
  }
  for (int32_t i = node_count - 1; i >= 0; --i) {
    const Node& node = graph_->nodes[i];
    // Control flow may give an operand back as it is.
    const bool passes_on = ops[i].view_offset_ >= 0 || node.op->kind == OpDefinition::kControl;
    int32_t last = -1;
    for (Index j = 0; j < node.output_count; ++j) {
      Uses& result = uses_[node.first_output + j];
      if (i >= first_node && stages[i] == Stage::kRun && !passes_on) result.writer = i;
      if (passes_on) last = std::max({last, result.last_reader, result.last_indirect_reader});
    }
    for (const Reference input : node.inputs) {
      if (input < 0) continue;
      uses_[input].last_reader = std::max(uses_[input].last_reader, i);
      uses_[input].last_indirect_reader = std::max(uses_[input].last_indirect_reader, last);
    }
  }
}

bool Outlets::can_replace(const Op* ops, Reference output, Reference input,
                          Index first_safe_node) const {
  const int32_t writer = uses_[output].writer;
  const Uses& old = uses_[input];
  if (writer < first_safe_node || old.last_reader > writer || old.last_indirect_reader >= writer) {
    return false;
  }
  const Node& node = graph_->nodes[writer];
  for (Index i = 0; i < node.inputs.size; ++i) {
    if (node.inputs[i] != input) continue;
    if (!node.op->may_overwrite(ops[writer], output - node.first_output, i)) return false;
  }
  return true;
}

void Outlets::plan(Op* ops, const Stage* stages, Tensor* values, Index first_node) {
  find_uses(ops, stages, first_node);
  const auto cannot_fail = [&](Index i) {
    return stages[i] != Stage::kRun || ops[i].view_offset_ >= 0 || ops[i].node().op->may_overwrite;
  };
  const Index node_count = graph_->nodes.size();
  Index first_safe_node = node_count;
  while (first_safe_node > first_node && cannot_fail(first_safe_node - 1)) --first_safe_node;

  Index first_change = node_count;
  for (Index i = 0; i < outlets_.size(); ++i) {
    const Reference output = graph_->outputs[i];
    const auto input = static_cast<Reference>(graph_->input_count - outlets_.size() + i);
    Outlet& outlet = outlets_[i];
    outlet.tensor = output >= 0 && uses_[output].writer >= 0 ? values + output : nullptr;
    outlet.replaced_input = nullptr;
    outlet.like_input = output >= 0 && input >= 0 && values[input].type == values[output].type &&
                        values[input].shape == values[output].shape;
    if (!outlet.tensor) continue;
    outlet.planned = outlet.tensor->data;
    if (outlet.like_input && can_replace(ops, output, input, first_safe_node)) {
      outlet.replaced_input = values + input;
      first_change = lesser(first_change, uses_[output].writer);
    }
  }
  for (Index i = first_change + 1; i < node_count; ++i) ops[i].cancellable_ = false;
}

void Outlets::apply() const {
  // The caller may yet refuse a state of another shape, and then none must have changed.
  bool all_alike = true;
  for (const Outlet& outlet : outlets_) {
    if (outlet.tensor) outlet.tensor->data = outlet.planned;
    all_alike &= outlet.like_input || !outlet.over_input;
  }
  for (const Outlet& outlet : outlets_) {
    if (all_alike && outlet.over_input && outlet.replaced_input) {
      outlet.tensor->data = outlet.replaced_input->data;
    } else if (outlet.offered && outlet.tensor && outlet.tensor->bytes() == outlet.offered_bytes) {
      outlet.tensor->data = outlet.offered;
    }
  }
}

}  // namespace edgeflow
