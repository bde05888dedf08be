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
  // The activation's, as they are for float64.
  double alpha;
  double beta;
  Type computed_in;
  bool direct;
  Loops<kMostOperands> loops;
  WindowAxis lines;
};

bool accepts(Operation operation, Type type) {
  return (accepted_types(operation) >> type & 1) != 0;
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

Status prepare(Op& op) {
  const auto operation = static_cast<Operation>(op.node().op->signature.opcode);
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  plan->operation = operation;
  if (operation == Operation::kActivation) {
    const auto attributes = op.attributes<ops::activation::Attributes>();
    plan->activation = activation_of(attributes);
    plan->alpha = attributes.alpha;
    plan->beta = attributes.beta;
  }

  const Type type = op.input(op.input_count() - 1).type;
  EF_REQUIRE(accepts(operation, type), "it does not take {}", name_of(type));
  Shape shape;
  for (Index i = 0; i < op.input_count(); ++i) {
    EF_TRY(require_type(op.input(i), operation == Operation::kSelect && i == 0 ? EF_BOOL : type));
    EF_TRY(broadcast_with(shape, op.input(i).shape));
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

EF_DEFINE_OP(absolute, prepare, run);
EF_DEFINE_OP(negate, prepare, run);
EF_DEFINE_OP(sign, prepare, run);
EF_DEFINE_OP(floor, prepare, run);
EF_DEFINE_OP(ceil, prepare, run);
EF_DEFINE_OP(round_even, prepare, run);
EF_DEFINE_OP(sqrt, prepare, run);
EF_DEFINE_OP(exp, prepare, run);
EF_DEFINE_OP(log, prepare, run);
EF_DEFINE_OP(erf, prepare, run);
EF_DEFINE_OP(sin, prepare, run);
EF_DEFINE_OP(cos, prepare, run);
EF_DEFINE_OP(atan, prepare, run);
EF_DEFINE_OP(activation, prepare, run);
EF_DEFINE_OP(bitwise_not, prepare, run);
EF_DEFINE_OP(add, prepare, run);
EF_DEFINE_OP(subtract, prepare, run);
EF_DEFINE_OP(multiply, prepare, run);
EF_DEFINE_OP(divide, prepare, run);
EF_DEFINE_OP(remainder, prepare, run);
EF_DEFINE_OP(power, prepare, run);
EF_DEFINE_OP(minimum, prepare, run);
EF_DEFINE_OP(maximum, prepare, run);
EF_DEFINE_OP(prelu, prepare, run);
EF_DEFINE_OP(equal, prepare, run);
EF_DEFINE_OP(less, prepare, run);
EF_DEFINE_OP(less_equal, prepare, run);
EF_DEFINE_OP(bitwise_and, prepare, run);
EF_DEFINE_OP(bitwise_or, prepare, run);
EF_DEFINE_OP(bitwise_xor, prepare, run);
EF_DEFINE_OP(shift_left, prepare, run);
EF_DEFINE_OP(shift_right, prepare, run);
EF_DEFINE_OP(select, prepare, run);

}  // namespace edgeflow
