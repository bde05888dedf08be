// A program of elementwise steps, run over pieces so small that its values stay in the L1 cache.
// Each step is the kernel of its own primitive, so fusing changes no bit.
#include <cstring>

#include "kernels/elementwise.h"
#include "ops/loops.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

// As in the converter. A stream is an operand that is read or a part of a result that is written.
constexpr int kMostStreams = 32;
constexpr int kMostValues = 128;
// Floats in all the registers together, and in one.
constexpr Index kAllRegisters = EF_SMALL_MEMORY ? 512 : 8192;
constexpr Index kLargestRegister = 2048;
// A shorter row that all rows share is repeated in a register, so that steps see one long row.
constexpr Index kShortestSharedRow = 64;
constexpr int8_t kNone = -1;

struct Stream {
  const Tensor* tensor;
  Index first_column;
  uint8_t place;  // among the operands or the results
  bool whole;
};

// The first values are read, each from the stream of its number. The others are steps.
struct Value {
  Activation activation;
  Operation operation;
  uint8_t operands[3];
  uint8_t last_use;
  int8_t stream;
  int8_t home;  // its register; with none, a float stays in its stream
  bool is_flag;
};

struct Plan {
  int read_count;
  int stream_count;
  int value_count;
  Index count;
  Index register_size;
  Index register_floats;
  Loops<kMostStreams> loops;
  Stream streams[kMostStreams];
  Array<Value> values;
};

Status invalid_program() { return fail(EF_BAD_MODEL, "its program is not valid"); }

// `shape` becomes the one that all the reads broadcast to.
Status plan_reads(const Op& op, Span<int32_t> reads, Plan& plan, Shape& shape) {
  if (!reads.size || reads.size % 3 || reads.size / 3 > kMostStreams) return invalid_program();
  plan.read_count = plan.stream_count = plan.value_count = static_cast<int>(reads.size / 3);
  for (int i = 0; i < plan.read_count; ++i) {
    const int32_t* read = reads.data + Index{3} * i;
    if (read[0] < 0 || read[0] >= lesser(op.input_count(), kMostStreams) || read[1] < 0 ||
        read[2] < 0 || (read[1] && !read[2])) {
      return invalid_program();
    }
    const Tensor& x = op.input(read[0]);
    if (x.type != EF_BOOL) EF_TRY(require_type(x, EF_FLOAT32));
    Shape part = x.shape;
    if (read[2]) {
      EF_REQUIRE(part.rank && read[2] <= part.last() - read[1], "{} lacks {} columns from {} on",
                 part, read[2], read[1]);
      part[part.rank - 1] = read[2];
    }
    EF_TRY(broadcast_with(shape, part));
    plan.streams[i] = {&x, read[1], static_cast<uint8_t>(read[0]), part == x.shape};
    plan.values[i] = {{},    Operation::kCast, {}, 0, static_cast<int8_t>(i),
                      kNone, x.type == EF_BOOL};
  }
  for (int i = 0; i < plan.read_count; ++i) {
    broadcast_steps(plan.streams[i].tensor->shape, shape, plan.loops.steps[i]);
    if (reads[Index{3} * i + 2] == 1) plan.loops.steps[i][shape.rank - 1] = 0;
  }
  return {};
}

Status plan_steps(Span<int32_t> steps, Plan& plan) {
  for (Index at = 0; at < steps.size; ++plan.value_count) {
    const int32_t opcode = steps[at++];
    const auto operation = static_cast<Operation>(opcode);
    const bool activates = operation == Operation::kActivation;
    if (static_cast<int32_t>(operation) != opcode || !has_float_kernel(operation) ||
        plan.value_count == plan.values.size() ||
        steps.size - at < arity_of(operation) + (activates ? 3 : 0)) {
      return invalid_program();
    }
    Value& value = plan.values[plan.value_count];
    const auto number = static_cast<uint8_t>(plan.value_count);
    value = {{}, operation, {}, number, kNone, kNone, compares(operation)};
    for (int i = 0; i < arity_of(operation); ++i) {
      const int32_t operand = steps[at++];
      if (operand < 0 || operand >= plan.value_count) return invalid_program();
      EF_REQUIRE(operation == Operation::kCast ||
                     plan.values[operand].is_flag == (operation == Operation::kSelect && i == 0),
                 "an operand of step {} has the wrong type", plan.value_count - plan.read_count);
      value.operands[i] = static_cast<uint8_t>(operand);
      plan.values[operand].last_use = number;
    }
    if (!activates) continue;
    if (steps[at] < 0 || steps[at] >= kActivationKindCount) return invalid_program();
    value.activation.kind = static_cast<ActivationKind>(steps[at]);
    std::memcpy(&value.activation.alpha, steps.data + at + 1, sizeof(float));
    std::memcpy(&value.activation.beta, steps.data + at + 2, sizeof(float));
    at += 3;
  }
  return {};
}

Status plan_results(Op& op, Span<int32_t> results, const Shape& shape, Plan& plan) {
  Index at = 0;
  for (Index i = 0; i < op.output_count(); ++i) {
    const Index parts = at < results.size ? results[at++] : 0;
    if (parts < 1 || parts > lesser(results.size - at, kMostStreams - plan.stream_count) ||
        (parts > 1 && !shape.rank)) {
      return invalid_program();
    }
    Shape joined = shape;
    if (parts > 1) joined[shape.rank - 1] = capped_product(shape.last(), parts);
    for (Index part = 0; part < parts; ++part) {
      const int32_t number = results[at++];
      if (number < 0 || number >= plan.value_count) return invalid_program();
      Value& value = plan.values[number];
      if (value.stream != kNone || (parts > 1 && value.is_flag)) return invalid_program();
      EF_TRY(op.set_output(value.is_flag ? EF_BOOL : EF_FLOAT32, joined, i));
      value.stream = static_cast<int8_t>(plan.stream_count++);
      plan.streams[value.stream] = {&op.output(i), part ? part * shape.last() : 0,
                                    static_cast<uint8_t>(i), parts == 1};
      broadcast_steps(joined, shape, plan.loops.steps[value.stream]);
    }
  }
  return at == results.size && at ? Status{} : invalid_program();
}

// Kernels need neighbouring columns. Slices and parts that are one column wide have none.
void merge_loops(const Shape& shape, Plan& plan) {
  auto& loops = plan.loops;
  loops.merge(shape);
  bool apart = false;
  for (int i = 0; i < plan.stream_count; ++i) apart |= loops.column_step(i) > 1;
  if (!apart) return;
  for (auto& steps : loops.steps) steps[loops.rank] = 1;
  loops.sizes[loops.rank++] = 1;
}

bool repeats_a_short_row(const Plan& plan, int stream) {
  const auto& loops = plan.loops;
  return loops.rows() > 1 && loops.columns() < kShortestSharedRow && loops.column_step(stream) &&
         !loops.row_step(stream);
}

// Gives how many registers it takes. A step may have the register of one of its own operands.
int assign_registers(Plan& plan) {
  constexpr uint8_t kAlways = kMostValues;
  uint8_t busy_until[kMostValues];
  int count = 0;
  for (int i = 0; i < plan.value_count; ++i) {
    Value& value = plan.values[i];
    const bool is_read = i < plan.read_count;
    if (!value.is_flag && (is_read ? !repeats_a_short_row(plan, i) : value.stream != kNone)) {
      continue;
    }
    int home = is_read ? count : 0;
    while (home < count && busy_until[home] > i) ++home;
    count += home == count;
    value.home = static_cast<int8_t>(home);
    busy_until[home] = is_read ? kAlways : value.last_use;
  }
  return count;
}

bool may_overwrite(const Op& op, Index result, Index operand) {
  const Plan& plan = op.plan<Plan>();
  const Tensor& old = op.input(operand);
  if (old.type != EF_FLOAT32 || old.shape != op.output(result).shape) return false;
  int last_read = 0;
  for (int i = 0; i < plan.value_count; ++i) {
    const Value& value = plan.values[i];
    if (value.stream == kNone) continue;
    const Stream& stream = plan.streams[value.stream];
    if (i >= plan.read_count && stream.place == result) {
      return stream.whole && !value.is_flag && last_read <= i;
    }
    if (i < plan.read_count && stream.place == operand) {
      last_read = stream.whole ? static_cast<int>(greater(last_read, value.last_use)) : kMostValues;
    }
  }
  return false;
}

Status prepare(Op& op) {
  op.promise_success();
  op.allow_overwriting_inputs(may_overwrite);
  const auto [reads, steps, results] = op.attributes<ops::fused_elementwise::Attributes>();
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  if (!plan->values.size()) {
    EF_TRY(plan->values.create(op.heap(), lesser(reads.size / 3 + steps.size / 2, kMostValues)));
  }
  plan->loops = {};
  Shape shape;
  EF_TRY(plan_reads(op, reads, *plan, shape));
  EF_TRY(plan_steps(steps, *plan));
  EF_TRY(plan_results(op, results, shape, *plan));
  plan->count = shape.count();
  if (!plan->count) return {};

  merge_loops(shape, *plan);
  const Index registers = greater(assign_registers(*plan), 1);
  plan->register_size = lesser(round_up(kAllRegisters / registers, kShortestSharedRow),
                               lesser(round_up(plan->count, kPanelWidth), kLargestRegister));
  double cost = 0;
  for (int i = plan->read_count; i < plan->value_count; ++i) {
    cost += cost_of(plan->values[i].operation, plan->values[i].activation);
  }
  const auto count = static_cast<double>(plan->count);
  op.set_work(count * (plan->value_count - plan->read_count), count * cost);
  for (Index i = 0; i < lesser(op.input_count(), kMostStreams); ++i) {
    if (!may_overwrite(op, 0, i)) op.forbid_in_place(i);
  }
  plan->register_floats = registers * plan->register_size;
  return op.request_scratch(plan->register_floats * Index{sizeof(float)} +
                            plan->value_count * Index{sizeof(ElementwiseOperand)});
}

// Runs the program on one thread.
class Machine {
 public:
  Machine(const Kernels& kernels, const Plan& plan, float* scratch)
      : kernels_(kernels),
        plan_(plan),
        registers_(scratch),
        places_(reinterpret_cast<ElementwiseOperand*>(scratch + plan.register_floats)) {}

  // `offsets` say where the block starts in each stream.
  void run_block(const Index* offsets, Index rows, Index columns) {
    const Index width = lesser(columns, plan_.register_size);
    const Index height = plan_.register_size / width;
    for (Index row = 0; row < rows; row += height) {
      for (Index column = 0; column < columns; column += width) {
        rows_ = lesser(height, rows - row);
        columns_ = lesser(width, columns - column);
        for (int i = 0; i < plan_.stream_count; ++i) {
          starts_[i] = offsets[i] + plan_.streams[i].first_column + row * plan_.loops.row_step(i) +
                       column * plan_.loops.column_step(i);
        }
        for (int i = 0; i < plan_.read_count; ++i) read(i, row == 0);
        for (int i = plan_.read_count; i < plan_.value_count; ++i) step(i);
      }
    }
  }

 private:
  template <typename T>
  T* start_of(int stream) const {
    return plan_.streams[stream].tensor->as<T>() + starts_[stream];
  }
  float* register_of(const Value& value) const {
    return registers_ + value.home * plan_.register_size;
  }
  bool is_one_row(const ElementwiseOperand& x) const { return x.row_step == x.step * columns_; }

  void read(int i, bool first_rows) {
    const Value& value = plan_.values[i];
    ElementwiseOperand& x = places_[i];
    x = {nullptr, plan_.loops.column_step(i), plan_.loops.row_step(i)};
    if (value.is_flag) {
      float* wide = register_of(value);
      const Index width = x.step ? columns_ : 1;
      const Index rows = x.row_step == width ? 1 : rows_;
      for (Index row = 0; row < rows; ++row) {
        kernels_.widen_flags(start_of<uint8_t>(i) + row * x.row_step, wide + row * width,
                             width * rows_ / rows);
      }
      x = {wide, x.step, width};
      return;
    }
    x.data = start_of<float>(i);
    if (value.home == kNone) return;
    if (first_rows)
      kernels_.elementwise(Operation::kCast, {}, &x, register_of(value), columns_, rows_, columns_);
    x = {register_of(value), 1, columns_};
  }

  void step(int i) {
    const Value& value = plan_.values[i];
    const bool in_stream = value.home == kNone;
    float* out = in_stream ? start_of<float>(value.stream) : register_of(value);
    const Index out_step = in_stream ? plan_.loops.row_step(value.stream) : columns_;
    bool one_row = out_step == columns_;
    ElementwiseOperand operands[3];
    for (int j = 0; j < arity_of(value.operation); ++j) {
      operands[j] = places_[value.operands[j]];
      one_row &= is_one_row(operands[j]);
    }
    kernels_.elementwise(value.operation, value.activation, operands, out, out_step,
                         one_row ? 1 : rows_, one_row ? rows_ * columns_ : columns_);
    places_[i] = {out, 1, out_step};
    if (value.is_flag && value.stream != kNone) {
      kernels_.narrow_flags(out, start_of<uint8_t>(value.stream), rows_ * columns_);
    }
  }

  const Kernels& kernels_;
  const Plan& plan_;
  float* registers_;
  ElementwiseOperand* places_;  // where each value of the present piece is
  // Of the present piece.
  Index rows_ = 0;
  Index columns_ = 0;
  Index starts_[kMostStreams] = {};
};

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  parallel_elements(op, plan.count, [&](Index begin, Index end, int thread) {
    Machine machine(op.kernels(), plan, op.scratch<float>(thread));
    plan.loops.each_block(begin, end,
                          [&](const Index* offsets, Index /*first*/, Index rows, Index columns) {
                            machine.run_block(offsets, rows, columns);
                          });
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(fused_elementwise, prepare, run);

}  // namespace edgeflow
