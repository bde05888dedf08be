#include "executor/executor.h"

#include <cstring>

#include "executor/arena_fence.h"
#include "executor/line_chain.h"
#include "executor/memory_planner.h"

namespace edgeflow {
namespace {

// No op takes more sizes than this, so a longer operand fails in `prepare` whatever it holds.
constexpr Index kMostWatchedBytes = 512;

}  // namespace

Status Executor::create(Session& session, const Graph& graph) {
  session_ = &session;
  graph_ = &graph;
  const Status status = connect();
  if (!status.ok()) graph_ = nullptr;
  return status;
}

const Tensor* Executor::resolve(Reference reference) const {
  if (reference == kAbsent) return nullptr;
  return reference >= 0 ? &values_[reference]
                        : &session_->model.constants[constant_index(reference)];
}

Status Executor::connect() {
  Heap& heap = session_->heap;
  const Index node_count = graph_->nodes.size();
  Index operand_count = 0;
  for (const Node& node : graph_->nodes) operand_count += node.inputs.size;
  EF_TRY(values_.create(heap, graph_->value_count));
  EF_TRY(facts_.create(heap, graph_->value_count));
  EF_TRY(operands_.create(heap, operand_count));
  EF_TRY(ops_.create(heap, node_count));
  EF_TRY(stages_.create(heap, node_count));
  EF_TRY(early_.create(heap, node_count));

  const Tensor** operand = operands_.begin();
  for (Index i = 0; i < node_count; ++i) {
    const Node& node = graph_->nodes[i];
    Op& op = ops_[i];
    op.node_ = &node;
    op.inputs_ = operand;
    op.outputs_ = values_.begin() + node.first_output;
    op.session_ = session_;
    op.pool_ = &session_->pool;
    for (const Reference input : node.inputs) {
      *operand++ = resolve(input);
      if (input >= 0 && node.op->kind != OpDefinition::kShapeOnly) {
        facts_[input].last_use = static_cast<int32_t>(i);
      }
    }
  }
  for (const Reference output : graph_->outputs) {
    if (output >= 0) facts_[output].last_use = static_cast<int32_t>(node_count);
  }
  assign_stages();

  Index stretch_count = 0;
  Index watch_count = 0;
  stretches_.clear();
  find_stretches(stretch_count, watch_count);
  EF_TRY(stretches_.create(heap, stretch_count));
  EF_TRY(watches_.create(heap, watch_count));
  find_stretches(stretch_count, watch_count);
  EF_TRY(outlets_.create(heap, *graph_));
  return planning_.reserve(heap, MemoryPlanner::workspace_bytes(*graph_));
}

void Executor::assign_stages() {
  constexpr Index kMostWidenedOnce = Index{32} * 1024;
  for (Index i = 0; i < ops_.size(); ++i) {
    const Node& node = graph_->nodes[i];
    Stage stage = Stage::kOnce;
    for (const Reference input : node.inputs) {
      if (input >= 0 && facts_[input].stage > stage) stage = facts_[input].stage;
    }
    if (node.op->kind == OpDefinition::kShapeOnly) stage = Stage::kPlanning;
    if (node.op->kind == OpDefinition::kControl) stage = Stage::kRun;
    if (node.op->kind == OpDefinition::kWidening && node.inputs[0] < 0 &&
        session_->model.constants[constant_index(node.inputs[0])].count() > kMostWidenedOnce) {
      stage = Stage::kRun;
    }
    stages_[i] = stage;
    for (Index j = 0; j < node.output_count; ++j) facts_[node.first_output + j].stage = stage;
  }
}

void Executor::find_stretches(Index& stretch_count, Index& watch_count) {
  const bool filling = stretches_.size() > 0;
  stretch_count = watch_count = 0;
  Index first_value = 0;  // of those that the present stretch computes
  const auto start = [&](Index node, Index value) {
    if (filling) {
      if (stretch_count) stretches_[stretch_count - 1].end_node = node;
      Stretch& stretch = stretches_[stretch_count];
      stretch.first_node = node;
      stretch.end_node = ops_.size();
      stretch.first_watch = stretch.end_watch = watch_count;
    }
    ++stretch_count;
    first_value = value;
  };
  const auto watch = [&](Index value, bool elements_matter) {
    if (filling) {
      watches_[watch_count].tensor = &values_[value];
      watches_[watch_count].elements_matter = elements_matter;
      ++stretches_[stretch_count - 1].end_watch;
    }
    ++watch_count;
  };

  start(0, graph_->input_count);
  for (Index value = 0; value < graph_->input_count; ++value) watch(value, false);
  for (Index i = 0; i < ops_.size(); ++i) {
    const Node& node = graph_->nodes[i];
    const auto sizes_from_data = [&](Index j) {
      return node.op->has('s', j) && node.inputs[j] >= 0 &&
             facts_[node.inputs[j]].stage == Stage::kRun;
    };
    for (Index j = 0; j < node.inputs.size; ++j) {
      if (sizes_from_data(j) && node.inputs[j] >= first_value) start(i, node.first_output);
    }
    for (Index j = 0; j < node.inputs.size; ++j) {
      if (sizes_from_data(j)) watch(node.inputs[j], true);
    }
    if (node.op->kind == OpDefinition::kControl) {
      start(i + 1, node.first_output + node.output_count);
      for (Index j = 0; j < node.output_count; ++j) watch(node.first_output + j, false);
    }
  }
}

void Executor::set_input(Index i, const Tensor& tensor) {
  values_[i] = tensor;
  values_[i].is_constant = false;  // plans must hold for whatever a later run passes
}

Status Executor::execute(bool shapes_only) {
  const bool observed = session_->observe && session_->depth == 0;
  // An observer sees every result in full, so ops are not chained for it.
  if (observed != planned_for_observer_) planned_stretches_ = 0;
  planned_for_observer_ = observed;
  for (Index s = 0; s < stretches_.size(); ++s) {
    Stretch& stretch = stretches_[s];
    for (Index i = stretch.first_watch; i < stretch.end_watch; ++i) {
      bool changed = false;
      const Status status = update(watches_[i], changed);
      if (changed) planned_stretches_ = lesser(planned_stretches_, s);
      EF_TRY(status);
    }
    if (planned_stretches_ <= s) {
      EF_TRY(plan(stretch));
      planned_stretches_ = s + 1;
      if (s + 1 == stretches_.size()) {
        outlets_.plan(ops_.begin(), stages_.begin(), values_.begin(), stretch.first_node);
      }
    }
    if (s + 1 == stretches_.size()) outlets_.apply();
    if (shapes_only && s + 1 == stretches_.size()) break;
    for (Index i = stretch.first_node; i < stretch.end_node; ++i) {
      if (observed) {
        EF_TRY(compute_observed(i));
      } else if (stage_of(i) == Stage::kRun) {
        const ArenaFence fence(stretch.arena, ops_[i]);
        EF_TRY(compute(ops_[i]));
      }
    }
  }
  return {};
}

Status Executor::update(Watch& watch, bool& changed) {
  const Tensor& tensor = *watch.tensor;
  const Index bytes = watch.elements_matter ? lesser(tensor.bytes(), kMostWatchedBytes) : 0;
  changed = tensor.type != watch.type || tensor.shape != watch.shape ||
            bytes > watch.elements.capacity() ||
            (bytes && std::memcmp(watch.elements.data(), tensor.data, bytes) != 0);
  if (!changed) return {};
  watch.type = tensor.type;
  watch.shape = tensor.shape;
  if (bytes) EF_TRY(watch.elements.reserve(session_->heap, bytes));
  copy_bytes(watch.elements.data(), tensor.data, bytes);
  return {};
}

Status Executor::plan(Stretch& stretch) {
  for (Index i = stretch.first_node; i < stretch.end_node; ++i) {
    if (stage_of(i) == Stage::kOnce && i < computed_once_) continue;
    EF_TRY(blame(ops_[i], prepare(ops_[i])));
    if (stage_of(i) != Stage::kRun) EF_TRY(compute_early(i));
    computed_once_ = greater(computed_once_, i + 1);
  }
  if (!planned_for_observer_) {
    LineChain::link(ops_.begin(), stages_.begin(), facts_.begin(), stretch.first_node,
                    stretch.end_node);
  }
  MemoryPlanner planner(*graph_, planning_.data(), ops_.begin(), stages_.begin(), facts_.begin());
  return planner.plan(stretch.first_node, stretch.end_node, session_->heap, stretch.arena);
}

Status Executor::prepare(Op& op) {
  op.view_offset_ = -1;
  op.in_place_ = 0;
  op.lines_ = {};
  op.cancellable_ = true;
  op.shared_scratch_ = op.thread_scratch_ = 0;
  op.set_work(0, 0);
  op.has_work_ = op.node().op->kind == OpDefinition::kControl;
  if (op.has_work_) return {};
  EF_TRY(op.node().op->prepare(op));
  for (Index i = 0; i < op.output_count(); ++i) op.has_work_ |= op.output(i).count() > 0;
  return {};
}

Status Executor::compute_early(Index node) {
  Op& op = ops_[node];
  if (op.view_offset_ < 0) {
    const bool constant = stage_of(node) == Stage::kOnce;
    Index bytes = op.scratch_bytes() + (constant ? kCacheLine : 0);
    for (Index i = 0; i < op.output_count() && bytes <= kMaxBytes; ++i) {
      bytes += round_up(op.output(i).bytes(), kCacheLine);
    }
    EF_TRY(blame(op, early_[node].reserve(session_->heap, bytes)));
    op.scratch_ = early_[node].data();
    char* next = op.scratch_ + op.scratch_bytes();
    for (Index i = 0; i < op.output_count(); ++i) {
      op.output(i).data = next;
      op.output(i).is_constant = constant;
      next += round_up(op.output(i).bytes(), kCacheLine);
    }
  }
  return compute(op);
}

Status Executor::compute(Op& op) {
  if (op.view_offset_ >= 0) {
    op.output().data = op.input(0).as<char>() + op.view_offset_;
    return {};
  }
  if (op.cancellable_) EF_TRY(op.session_->advance(op.cost_));
  if (op.lines_.later) return {};
  if (op.lines_.earlier) {
    LineChain::run(op);
    return {};
  }
  return op.has_work_ ? blame(op, op.node().op->run(op)) : Status{};
}

Status Executor::compute_observed(Index node) {
  Op& op = ops_[node];
  const bool due = stage_of(node) == Stage::kRun;
  const double start = platform::seconds();
  if (due) EF_TRY(compute(op));
  const ef_node_report report = {static_cast<size_t>(node),
                                 op.node().op_name,
                                 op.node().layer,
                                 due ? platform::seconds() - start : 0,
                                 due ? op.operations_ : 0,
                                 static_cast<size_t>(op.output_count()),
                                 reinterpret_cast<const ef_node*>(&op)};
  session_->observe(session_->observe_context, &report);
  return {};
}

Status Executor::blame(const Op& op, Status status) {
  // Control flow adds nothing to what the op inside it has said.
  const bool explained = op.node().op->kind == OpDefinition::kControl && !*op.node().layer;
  if (!status.ok() && status.code != EF_CANCELLED && !explained) {
    prefix_error(*op.node().layer ? "{} in \"{}\": " : "{}: ",
                 {op.node().op_name, op.node().layer});
  }
  return status;
}

}  // namespace edgeflow
