#include "executor/executor.h"

#include <cstring>

#include "executor/arena_fence.h"
#include "executor/frugal_chains.h"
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
  EF_TRY(steps_.create(heap, node_count));

  const Tensor** operand = operands_.begin();
  for (Index i = 0; i < node_count; ++i) {
    const Node& node = graph_->nodes[i];
    steps_[i].op.connect(node, operand, values_.begin() + node.first_output, *session_);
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

  Index segment_count = 0;
  Index watch_count = 0;
  segments_.clear();
  find_segments(segment_count, watch_count);
  EF_TRY(segments_.create(heap, segment_count));
  EF_TRY(watches_.create(heap, watch_count));
  find_segments(segment_count, watch_count);
  for (const Node& node : graph_->nodes) {
    if (node.op->kind != OpDefinition::kShapeOnly) continue;
    // The first watches are those of the inputs.
    const Reference input = node.inputs[0];
    if (input >= 0 && input < graph_->input_count) watches_[input].shape_is_read = true;
  }
  EF_TRY(aliasing_.create(heap, *graph_));
  return planning_.reserve(heap, MemoryPlanner::workspace_bytes(*graph_));
}

void Executor::assign_stages() {
  constexpr Index kMostWidenedOnce = Index{32} * 1024;
  for (Index i = 0; i < steps_.size(); ++i) {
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
    steps_[i].stage = stage;
    for (Index j = 0; j < node.output_count; ++j) facts_[node.first_output + j].stage = stage;
  }
}

void Executor::find_segments(Index& segment_count, Index& watch_count) {
  const bool filling = segments_.size() > 0;
  segment_count = watch_count = 0;
  Index first_value = 0;  // of those that the present segment computes
  const auto start = [&](Index node, Index value) {
    if (filling) {
      if (segment_count) segments_[segment_count - 1].end_node = node;
      Segment& segment = segments_[segment_count];
      segment.first_node = node;
      segment.end_node = steps_.size();
      segment.first_watch = segment.end_watch = watch_count;
    }
    ++segment_count;
    first_value = value;
  };
  const auto watch = [&](Index value, bool elements_matter) {
    if (filling) {
      watches_[watch_count].tensor = &values_[value];
      watches_[watch_count].elements_matter = elements_matter;
      ++segments_[segment_count - 1].end_watch;
    }
    ++watch_count;
  };

  start(0, graph_->input_count);
  for (Index value = 0; value < graph_->input_count; ++value) watch(value, false);
  for (Index i = 0; i < steps_.size(); ++i) {
    const Node& node = graph_->nodes[i];
    const auto sizes_from_data = [&](Index j) {
      return contains(node.op->signature.read_when_planning, j) && node.inputs[j] >= 0 &&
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
  if (observed != planned_for_observer_) planned_segments_ = 0;
  planned_for_observer_ = observed;
  for (Index s = 0; s < segments_.size(); ++s) {
    Segment& segment = segments_[s];
    for (Index i = segment.first_watch; i < segment.end_watch; ++i) {
      bool changed = false;
      const Status status = update(watches_[i], changed);
      if (changed) planned_segments_ = lesser(planned_segments_, s);
      EF_TRY(status);
    }
    if (planned_segments_ <= s) {
      EF_TRY(plan(segment));
      planned_segments_ = s + 1;
    }
    if (s + 1 == segments_.size()) aliasing_.apply();
    if (shapes_only && s + 1 == segments_.size()) break;
    for (Index i = segment.first_node; i < segment.end_node; ++i) {
      if (observed) {
        EF_TRY(compute_observed(i));
      } else if (steps_[i].stage == Stage::kRun) {
        const ArenaFence fence(segment.arena, steps_[i]);
        EF_TRY(compute(steps_[i]));
      }
    }
  }
  return {};
}

Status Executor::update(Watch& watch, bool& changed) {
  const Tensor& tensor = *watch.tensor;
  const Index bytes = watch.elements_matter ? lesser(tensor.bytes(), kMostWatchedBytes) : 0;
  const bool is_cache = tensor.layout == Layout::kCache;
  if (is_cache && !watch.shape_is_read) {
    watch.shape[Cache::kLengthAxis] = tensor.shape[Cache::kLengthAxis];
  }
  changed = is_cache != watch.is_cache || tensor.type != watch.type ||
            tensor.shape != watch.shape || bytes > watch.elements.capacity() ||
            (bytes && std::memcmp(watch.elements.data(), tensor.data, bytes) != 0);
  if (!changed) return {};
  watch.is_cache = is_cache;
  watch.type = tensor.type;
  watch.shape = tensor.shape;
  if (bytes) EF_TRY(watch.elements.reserve(session_->heap, bytes));
  copy_bytes(watch.elements.data(), tensor.data, bytes);
  return {};
}

Status Executor::plan(Segment& segment) {
  for (Index i = segment.first_node; i < segment.end_node; ++i) {
    Step& step = steps_[i];
    if (step.stage == Stage::kOnce && i < computed_once_) continue;
    step.chain = {};
    step.overwrites_input = false;
    step.cancellable = true;
    EF_TRY(blame(step.op, step.op.prepare()));
    if (step.stage != Stage::kRun) EF_TRY(compute_early(step));
    computed_once_ = greater(computed_once_, i + 1);
  }
  const bool is_last = &segment + 1 == segments_.end();
  if (is_last) aliasing_.plan(steps_.begin(), values_.begin(), segment.first_node);
  if (!planned_for_observer_) link_chains(segment.first_node, segment.end_node);
  MemoryPlanner planner(*graph_, planning_.data(), steps_.begin(), facts_.begin());
  EF_TRY(planner.plan(segment.first_node, segment.end_node, session_->heap, segment.arena));
  if (is_last) aliasing_.remember_arena();
  return {};
}

void Executor::link_chains(Index first, Index end) {
  // A microcontroller has no other kind, and need not hold their code.
  if (EF_SMALL_MEMORY || suits_frugal_chains(steps_.begin(), first, end)) {
    link_frugal_chains(steps_.begin(), facts_.begin(), first, end, planning_.data());
  } else {
    link_line_chains(steps_.begin(), facts_.begin(), first, end);
  }
}

Status Executor::compute_early(Step& step) {
  Op& op = step.op;
  if (!step.is_view()) {
    const bool constant = step.stage == Stage::kOnce;
    const Index scratch_bytes = op.requests().scratch_bytes();
    Index bytes = scratch_bytes + (constant ? kCacheLine : 0);
    for (Index i = 0; i < op.output_count() && bytes <= kMaxBytes; ++i) {
      bytes += round_up(op.output(i).bytes(), kCacheLine);
    }
    EF_TRY(blame(op, step.early_memory.reserve(session_->heap, bytes)));
    op.place_scratch(step.early_memory.data());
    char* next = step.early_memory.data() + scratch_bytes;
    for (Index i = 0; i < op.output_count(); ++i) {
      op.output(i).data = next;
      op.output(i).is_constant = constant;
      next += round_up(op.output(i).bytes(), kCacheLine);
    }
  }
  return compute(step);
}

Status Executor::compute(Step& step) {
  Op& op = step.op;
  if (step.is_view()) {
    op.output().data = op.input(0).as<char>() + op.requests().view_offset;
    return {};
  }
  if (step.cancellable) EF_TRY(session_->advance(op.requests().cost));
  if (step.chain.delay) return {};
  if (step.chain.producer) {
    run_line_chain(step);
    return {};
  }
  const Status status = op.run();
  return status.ok() ? status : blame(op, status);
}

Status Executor::compute_observed(Index node) {
  Step& step = steps_[node];
  const Op& op = step.op;
  const bool due = step.stage == Stage::kRun;
  const double start = platform::seconds();
  if (due) EF_TRY(compute(step));
  const ef_node_report report = {static_cast<size_t>(node),
                                 op.node().op_name,
                                 op.node().layer,
                                 due ? platform::seconds() - start : 0,
                                 due ? op.requests().operations : 0,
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
