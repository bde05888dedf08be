// The elementwise primitives. float32 goes straight to its kernel; other types are widened in
// blocks.
#include "ops/conversion.h"
#include "ops/loops.h"
#include "ops/operands.h"
#include "scalar/arithmetic.h"

namespace edgeflow {
namespace {

constexpr int kMostOperands = 3;

struct Plan {
  Operation operation;
  Activation activation;
  double alpha;
  double beta;
  Type computed_in;
  bool direct;
  Loops<kMostOperands> loops;
  WindowAxis lines;
};

bool accepts(Operation operation, Type type) {
  if (operation == Operation::kEqual || operation == Operation::kSelect) return true;
  if (operation >= Operation::kShiftLeft) return is_integer(type);
  if (operation >= Operation::kBitwiseAnd || operation == Operation::kBitwiseNot)
    return !is_float(type);
  const bool floats_only =
      (operation >= Operation::kFloor && operation <= Operation::kActivation) ||
      operation == Operation::kPrelu;
  return floats_only ? is_float(type) : type != EF_BOOL;
}

// Roughly, in moves of one element.
double cost_of(const Plan& plan) {
  if (plan.direct) return cost_of(plan.operation, plan.activation);
  return plan.computed_in == EF_FLOAT32 ? 3 : 30;
}

void run_lines(const Op& op, const LineRing& image, const LineBand& band) {
  const Plan& plan = op.plan<Plan>();
  const Shape& shape = op.output().shape;
  const Index line_size = shape.product(2, 4);
  const Index count = (band.end - band.first) * line_size;
  const Tensor& other = op.input(op.input_count() - 1);
  const bool whole = other.shape == shape;
  const Index columns = whole ? count : shape[3];
  const Index offset = whole                     ? (band.image * shape[1] + band.first) * line_size
                       : other.count() > columns ? band.image * columns
                                                 : 0;
  const ElementwiseOperand operands[kMostOperands] = {
      {static_cast<const float*>(image.data) + image.slot(band.first) * line_size, 1, columns},
      {other.as<float>() + offset, 1, 0}};
  op.kernels().elementwise(plan.operation, plan.activation, operands, static_cast<float*>(band.out),
                           columns, count / columns, columns);
}

// For images, beside other images or one number for each channel.
void offer_lines(Op& op, Plan& plan) {
  const Shape& shape = op.output().shape;
  const Shape& other = op.input(op.input_count() - 1).shape;
  if (!plan.direct || shape.rank != 4 || op.input(0).shape != shape || !other.rank) return;
  const bool by_channel = other.last() == shape[3] &&
                          (other.count() == shape[3] || other == Shape{shape[0], 1, 1, shape[3]});
  if (other != shape && !by_channel) return;
  plan.lines.length = plan.lines.count = shape[1];
  op.offer_lines(plan.lines, run_lines);
}

Status prepare_operation(Op& op, Operation operation) {
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  plan->operation = operation;
  Attributes attributes = op.attributes();
  if (operation == Operation::kActivation) plan->activation = read_activation(attributes);
  EF_TRY(attributes.finish());
  if (operation == Operation::kActivation) {
    plan->alpha = op.node().floats[0];
    plan->beta = op.node().floats[1];
  }

  const Type type = op.input(op.input_count() - 1).type;
  EF_REQUIRE(accepts(operation, type), "it does not take {}", name_of(type));
  Shape shape;
  for (Index i = 0; i < op.input_count(); ++i) {
    EF_TRY(require_type(op.input(i), operation == Operation::kSelect && i == 0 ? EF_BOOL : type));
    EF_TRY(broadcast_with(shape, op.input(i).shape));
    op.allow_in_place(i);
  }
  EF_TRY(op.set_output(compares(operation) ? EF_BOOL : type, shape));
  if (!shape.count()) return {};

  plan->computed_in = is_float(type) && !has_float_kernel(operation) ? EF_FLOAT64 : wide_type(type);
  plan->direct = type == EF_FLOAT32 && plan->computed_in == type && !compares(operation) &&
                 operation != Operation::kSelect;
  plan->loops = {};
  for (Index i = 0; i < op.input_count(); ++i)
    broadcast_steps(op.input(i).shape, shape, plan->loops.steps[i]);
  plan->loops.merge(shape);
  const auto count = static_cast<double>(shape.count());
  op.set_work(count, count * cost_of(*plan));
  offer_lines(op, *plan);
  return {};
}

template <Operation kOperation>
Status prepare(Op& op) {
  return prepare_operation(op, kOperation);
}

// Part of a row, through blocks of the type that it is computed in.
void compute_widened(const Op& op, const Plan& plan, const Index* offsets, Index first,
                     Index count) {
  constexpr Index kBlock = EF_SMALL_MEMORY ? 32 : 256;
  alignas(kCacheLine) char blocks[kMostOperands][kBlock * 8];
  const Tensor& out = op.output();
  for (Index at = 0; at < count; at += kBlock) {
    const Index part = lesser(count - at, kBlock);
    const void* operands[kMostOperands] = {};
    ElementwiseOperand floats[kMostOperands];
    for (int i = 0; i < op.input_count(); ++i) {
      const Tensor& x = op.input(i);
      const Index step = plan.loops.column_step(i);
      operands[i] = x.as<char>() + (offsets[i] + at * step) * size_of(x.type);
      floats[i].step = x.type == EF_FLOAT32 ? step : 1;
      if (x.type != plan.computed_in || (step == 0 && x.type != EF_FLOAT32)) {
        convert(op.kernels(), operands[i], x.type, step, blocks[i], plan.computed_in, part);
        operands[i] = blocks[i];
      }
      floats[i].data = static_cast<const float*>(operands[i]);
    }
    void* target = out.as<char>() + (first + at) * size_of(out.type);
    void* result = out.type == plan.computed_in ? target : blocks[0];
    if (plan.computed_in == EF_FLOAT32) {
      op.kernels().elementwise(plan.operation, plan.activation, floats, static_cast<float*>(result),
                               part, 1, part);
    } else if (plan.operation == Operation::kBitwiseNot && out.type == EF_BOOL) {
      for (Index i = 0; i < part; ++i) static_cast<int64_t*>(result)[i] ^= 1;
    } else {
      wide_elementwise(plan.operation, plan.activation.kind, plan.alpha, plan.beta,
                       plan.computed_in, operands, result, part);
    }
    convert(op.kernels(), result, plan.computed_in, 1, target, out.type, part);
  }
}

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const auto& loops = plan.loops;
  const auto compute = [&](const Index* offsets, Index first, Index rows, Index columns) {
    if (plan.direct) {
      ElementwiseOperand operands[kMostOperands];
      for (int i = 0; i < op.input_count(); ++i) {
        operands[i] = {op.input(i).as<float>() + offsets[i], loops.column_step(i),
                       loops.row_step(i)};
      }
      op.kernels().elementwise(plan.operation, plan.activation, operands,
                               op.output().as<float>() + first, columns, rows, columns);
      return;
    }
    for (Index row = 0; row < rows; ++row) {
      Index starts[kMostOperands];
      for (int i = 0; i < kMostOperands; ++i) starts[i] = offsets[i] + row * loops.row_step(i);
      compute_widened(op, plan, starts, first + row * columns, columns);
    }
  };
  parallel_elements(op, op.output().count(), [&](Index begin, Index end, int /*thread*/) {
    loops.each_block(begin, end, compute);
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(absolute, "t", prepare<Operation::kAbsolute>, run);
EF_DEFINE_OP(negate, "t", prepare<Operation::kNegate>, run);
EF_DEFINE_OP(sign, "t", prepare<Operation::kSign>, run);
EF_DEFINE_OP(floor, "t", prepare<Operation::kFloor>, run);
EF_DEFINE_OP(ceil, "t", prepare<Operation::kCeil>, run);
EF_DEFINE_OP(round_even, "t", prepare<Operation::kRoundEven>, run);
EF_DEFINE_OP(sqrt, "t", prepare<Operation::kSqrt>, run);
EF_DEFINE_OP(exp, "t", prepare<Operation::kExp>, run);
EF_DEFINE_OP(log, "t", prepare<Operation::kLog>, run);
EF_DEFINE_OP(erf, "t", prepare<Operation::kErf>, run);
EF_DEFINE_OP(sin, "t", prepare<Operation::kSin>, run);
EF_DEFINE_OP(cos, "t", prepare<Operation::kCos>, run);
EF_DEFINE_OP(atan, "t", prepare<Operation::kAtan>, run);
EF_DEFINE_OP(activation, "t", prepare<Operation::kActivation>, run);
EF_DEFINE_OP(bitwise_not, "t", prepare<Operation::kBitwiseNot>, run);
EF_DEFINE_OP(add, "tt", prepare<Operation::kAdd>, run);
EF_DEFINE_OP(subtract, "tt", prepare<Operation::kSubtract>, run);
EF_DEFINE_OP(multiply, "tt", prepare<Operation::kMultiply>, run);
EF_DEFINE_OP(divide, "tt", prepare<Operation::kDivide>, run);
EF_DEFINE_OP(remainder, "tt", prepare<Operation::kRemainder>, run);
EF_DEFINE_OP(power, "tt", prepare<Operation::kPower>, run);
EF_DEFINE_OP(minimum, "tt", prepare<Operation::kMinimum>, run);
EF_DEFINE_OP(maximum, "tt", prepare<Operation::kMaximum>, run);
EF_DEFINE_OP(prelu, "tt", prepare<Operation::kPrelu>, run);
EF_DEFINE_OP(equal, "tt", prepare<Operation::kEqual>, run);
EF_DEFINE_OP(less, "tt", prepare<Operation::kLess>, run);
EF_DEFINE_OP(less_equal, "tt", prepare<Operation::kLessEqual>, run);
EF_DEFINE_OP(bitwise_and, "tt", prepare<Operation::kBitwiseAnd>, run);
EF_DEFINE_OP(bitwise_or, "tt", prepare<Operation::kBitwiseOr>, run);
EF_DEFINE_OP(bitwise_xor, "tt", prepare<Operation::kBitwiseXor>, run);
EF_DEFINE_OP(shift_left, "tt", prepare<Operation::kShiftLeft>, run);
EF_DEFINE_OP(shift_right, "tt", prepare<Operation::kShiftRight>, run);
EF_DEFINE_OP(select, "ttt", prepare<Operation::kSelect>, run);

}  // namespace edgeflow
