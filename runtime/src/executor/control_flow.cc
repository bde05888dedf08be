// Control flow. Each subgraph has an executor of its own, made when it first runs.
#include <cstring>

#include "executor/executor.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

constexpr int kMostNestedGraphs = 32;
// Subgraphs may be shared, so a small file could otherwise ask for very many executors.
constexpr Index kMostSubgraphs = 1 << 16;

// Every op of an executor has been connected to its session.
Session& session_of(const Op& op) { return static_cast<Session&>(op.resources()); }

class Subgraph {
 public:
  Status open(const Op& op, Index graph, Index inputs, Index outputs) {
    session_ = &session_of(op);
    if (executor_.exists()) return {};
    const Graph& body = session_->model.graphs[graph];
    if (body.input_count != inputs || body.outputs.size != outputs) {
      return fail(EF_BAD_MODEL, "its subgraph has other inputs or outputs than it needs");
    }
    if (session_->depth >= kMostNestedGraphs || ++session_->subgraphs > kMostSubgraphs) {
      return fail(EF_BAD_MODEL, "subgraphs are over the limit of {} deep or {} in all",
                  kMostNestedGraphs, kMostSubgraphs);
    }
    return executor_.create(*session_, body);
  }

  Executor* operator->() { return &executor_; }

  Status run(Status (Executor::*how)() = &Executor::run) {
    EF_TRY(session_->advance(0));
    ++session_->depth;
    const Status status = (executor_.*how)();
    --session_->depth;
    executor_.aliasing().withdraw();
    return status;
  }

 private:
  Session* session_ = nullptr;
  Executor executor_;
};

Status read_flag(const Tensor& tensor, bool& flag) {
  EF_TRY(require_scalar(tensor, EF_BOOL));
  flag = *tensor.as<uint8_t>() != 0;
  return {};
}

void set_result(const Op& op, Index i, const Tensor& tensor) {
  op.output(i) = tensor;
  op.output(i).is_constant = false;
}

struct Branches {
  Subgraph taken_if[2];
};

Status run_cond(Op& op) {
  const auto [if_true, if_false] = op.attributes<ops::cond::Attributes>();
  bool flag = false;
  EF_TRY(read_flag(op.input(0), flag));
  Branches* branches = nullptr;
  EF_TRY(op.make_plan(branches));
  Subgraph& branch = branches->taken_if[flag];
  EF_TRY(branch.open(op, flag ? if_true : if_false, op.input_count() - 1, op.output_count()));
  for (Index i = 1; i < op.input_count(); ++i) branch->set_input(i - 1, op.input(i));
  EF_TRY(branch.run());
  for (Index i = 0; i < op.output_count(); ++i) set_result(op, i, branch->output(i));
  return {};
}

// The op's results are its carried values and then its emitted ones.
class Loop {
 public:
  Subgraph body;

  // The body's results start with `skipped` others. The op's operands start with as many.
  Status start(const Op& op, Index graph, Index carried, Index skipped) {
    carried_ = carried;
    skipped_ = skipped;
    EF_TRY(body.open(op, graph, op.input_count() - skipped, op.output_count() + skipped));
    if (memory_.size() != op.output_count() + carried) {
      EF_TRY(memory_.create(op.heap(), op.output_count() + carried));
    }
    for (Index i = skipped; i < op.input_count(); ++i) body->set_input(i - skipped, op.input(i));
    for (Index i = 0; i < carried; ++i) set_result(op, i, op.input(skipped + i));
    return {};
  }

  // Tells a scan's body where its results should go. The first step shows their shapes, so this is
  // for the later ones. `next_place` is the place of the step after this one, or -1.
  Status offer_memory(const Op& op, Index place, Index next_place) {
    for (Index i = 0; i < op.output_count(); ++i) {
      const Index bytes = body->output(i).bytes();
      if (i < carried_) EF_TRY(spare_of(op, i).reserve(op.heap(), bytes));
      char* memory = i < carried_ ? spare_of(op, i).data() : memory_[i].data() + place * bytes;
      // A gradient needs each step's state from before it, which is the result of the last one.
      for (Index j = carried_; i < carried_ && next_place >= 0 && j < op.output_count(); ++j) {
        if (&body->output(j) == &body->input(i) &&
            op.output(j).bytes() == capped_product(bytes, op.output(j).shape[0])) {
          memory = memory_[j].data() + next_place * bytes;
        }
      }
      body->aliasing().offer(i, memory, bytes);
    }
    return {};
  }

  // After a step. Two buffers take turns, since a result may be a view of another's old value.
  Status carry(const Op& op) {
    for (Index i = 0; i < carried_; ++i) {
      const Tensor& result = body->output(skipped_ + i);
      set_result(op, i, result);
      if (stays_emitted(op, result)) continue;
      Buffer& spare = spare_of(op, i);
      EF_TRY(spare.reserve(op.heap(), result.bytes()));
      if (result.data != spare.data()) copy_bytes(spare.data(), result.data, result.bytes());
      spare.swap(memory_[i]);
      op.output(i).data = memory_[i].data();
    }
    for (Index i = 0; i < carried_; ++i) body->set_input(i, op.output(i));
    return {};
  }

  // Makes the emitted results `length` long. With `keep` their items must be as they were.
  Status resize_emitted(const Op& op, Index length, bool keep) {
    for (Index i = carried_; i < op.output_count(); ++i) {
      const Tensor& item = body->output(skipped_ + i);
      Tensor& out = op.output(i);
      EF_TRY(require_rank(item, 0, kMaxRank - 1));
      Shape shape = {out.shape[0]};
      for (int axis = 0; axis < item.shape.rank; ++axis) shape.append(item.shape[axis]);
      EF_REQUIRE(!keep || (shape == out.shape && item.type == out.type),
                 "an emitted value changed its shape");
      shape[0] = length;
      if (!shape.fits(item.type)) return out_of_memory();
      EF_TRY(memory_[i].reserve(op.heap(), length * item.bytes(), keep ? out.bytes() : 0));
      out = {memory_[i].data(), item.type, Layout::kPlain, false, shape};
    }
    return {};
  }

  void emit(const Op& op, Index place) {
    for (Index i = carried_; i < op.output_count(); ++i) {
      const Tensor& item = body->output(skipped_ + i);
      char* target = op.output(i).as<char>() + place * item.bytes();
      if (item.data != target) copy_bytes(target, item.data, item.bytes());
    }
  }

  // With no step, the emitted results still need their items' types and shapes.
  Status finish_empty(const Op& op) {
    if (op.output_count() == carried_) return {};
    EF_TRY(body.run(&Executor::derive_shapes));
    return resize_emitted(op, 0, false);
  }

  // An item to stand in for those that an empty sequence lacks.
  Buffer zeros;

 private:
  Buffer& spare_of(const Op& op, Index i) const { return memory_[op.output_count() + i]; }

  // Whether a result is in a scan's emitted results, which do not move while it runs.
  bool stays_emitted(const Op& op, const Tensor& result) const {
    const auto address = reinterpret_cast<uintptr_t>(result.data);
    for (Index i = carried_; i < op.output_count() && !skipped_; ++i) {
      const auto start = reinterpret_cast<uintptr_t>(op.output(i).data);
      if (address - start < static_cast<uintptr_t>(op.output(i).bytes())) return true;
    }
    return false;
  }

  Array<Buffer> memory_;
  Index carried_ = 0;
  Index skipped_ = 0;
};

Status run_while_loop(Op& op) {
  const auto [graph, carried] = op.attributes<ops::while_loop::Attributes>();
  EF_TRY(require_attributes(carried < op.input_count() && carried <= op.output_count()));
  Loop* loop = nullptr;
  EF_TRY(op.make_plan(loop));
  EF_TRY(loop->start(op, graph, carried, 1));
  bool flag = false;
  EF_TRY(read_flag(op.input(0), flag));
  if (!flag) return loop->finish_empty(op);
  for (int64_t step = 0; flag; ++step) {
    EF_TRY(loop->body.run());
    EF_TRY(read_flag(loop->body->output(0), flag));
    EF_TRY(loop->resize_emitted(op, static_cast<Index>(step + 1), step > 0));
    loop->emit(op, static_cast<Index>(step));
    EF_TRY(loop->carry(op));
  }
  return {};
}

Tensor item_of(const Tensor& sequence, Index place) {
  Tensor item;
  item.type = sequence.type;
  for (int axis = 1; axis < sequence.shape.rank; ++axis) item.shape.append(sequence.shape[axis]);
  item.data = sequence.as<char>() + place * item.bytes();
  return item;
}

Status scan_nothing(const Op& op, Loop& loop, Index first, Index end) {
  Index bytes = 0;
  for (Index i = first; i < end; ++i) bytes = greater(bytes, item_of(op.input(i), 0).bytes());
  EF_TRY(loop.zeros.reserve(op.heap(), bytes));
  std::memset(loop.zeros.data(), 0, bytes);
  for (Index i = first; i < end; ++i) {
    Tensor item = item_of(op.input(i), 0);
    item.data = loop.zeros.data();
    loop.body->set_input(i, item);
  }
  return loop.finish_empty(op);
}

// Whether the graph has a use for this input, and only as the weights of products.
bool only_multiplies_by(const Graph& graph, Reference input) {
  using namespace ops::matmul;
  bool used = false;
  for (const Node& node : graph.nodes) {
    for (Index i = 0; i < node.inputs.size; ++i) {
      if (node.inputs[i] != input) continue;
      used = node.op->signature.opcode == kSignature.opcode && i == kWeights &&
             !attributes_of<Attributes>(node).transpose_b;
      if (!used) return false;
    }
  }
  for (const Reference output : graph.outputs) used &= output != input;
  return used;
}

struct Scan : Loop {
  // For each operand: its panels, if it is a matrix that every step multiplies by.
  Array<Buffer> panels;

  Status pack_weights(const Op& op, Index graph, Index first) {
    if (!panels.size()) EF_TRY(panels.create(op.heap(), op.input_count()));
    for (Index i = first; i < op.input_count(); ++i) {
      Tensor weights = op.input(i);
      if (weights.type != EF_FLOAT32 || weights.shape.rank != 2 || !weights.count() ||
          !only_multiplies_by(session_of(op).model.graphs[graph], static_cast<Reference>(i))) {
        continue;
      }
      const Index depth = weights.shape[0];
      const Index columns = weights.shape[1];
      EF_TRY(panels[i].reserve(
          op.heap(), capped_product(depth, round_up(columns, kPanelWidth), sizeof(float))));
      auto* packed = reinterpret_cast<float*>(panels[i].data());
      op.kernels().pack_panels(weights.as<float>(), columns, 1, depth, columns, packed);
      weights.data = packed;
      weights.layout = Layout::kPanels;
      body->set_input(i, weights);
    }
    return {};
  }
};

Status run_scan(Op& op) {
  const auto [graph, carried, scanned, reverse] = op.attributes<ops::scan::Attributes>();
  EF_TRY(require_attributes(carried <= op.output_count() && scanned >= 1 &&
                            scanned <= op.input_count() - carried));
  const Index end = Index{carried} + scanned;
  const Index length = op.input(carried).shape[0];
  for (Index i = carried; i < end; ++i) {
    EF_TRY(require_rank(op.input(i), 1));
    EF_REQUIRE(op.input(i).shape[0] == length,
               "sequences of {} and {} steps cannot be scanned together", length,
               op.input(i).shape[0]);
  }
  Scan* loop = nullptr;
  EF_TRY(op.make_plan(loop));
  EF_TRY(loop->start(op, graph, carried, 0));
  EF_TRY(loop->pack_weights(op, graph, end));
  if (!length) return scan_nothing(op, *loop, carried, end);
  for (Index step = 0; step < length; ++step) {
    const Index place = reverse ? length - 1 - step : step;
    const Index next_place = step + 1 == length ? -1 : reverse ? place - 1 : place + 1;
    if (step) EF_TRY(loop->offer_memory(op, place, next_place));
    for (Index i = carried; i < end; ++i) loop->body->set_input(i, item_of(op.input(i), place));
    EF_TRY(loop->body.run());
    for (Index i = 0; i < carried; ++i) {
      EF_TRY(require_shape("a carried value", loop->body->output(i), op.input(i).shape));
    }
    EF_TRY(loop->resize_emitted(op, length, step > 0));
    loop->emit(op, place);
    EF_TRY(loop->carry(op));
  }
  return {};
}

}  // namespace

EF_DEFINE_OP(cond, nullptr, run_cond, OpDefinition::kControl);
EF_DEFINE_OP(while_loop, nullptr, run_while_loop, OpDefinition::kControl);
EF_DEFINE_OP(scan, nullptr, run_scan, OpDefinition::kControl);

}  // namespace edgeflow
