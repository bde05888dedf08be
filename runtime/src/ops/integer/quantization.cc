// quantize and dequantize.
#include "kernels/integer/quantization.h"

#include "ops/loops.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

// dequantize has the same operands.
using namespace ops::quantize;

// The tensor is [outer, length, inner], and its parameters vary along the middle axis.
struct Plan {
  Index length;
  Index inner;
  Index block;
};

Status prepare(Op& op, Index axis, Index block, Type result) {
  const Shape& shape = op.input(kX).shape;
  const Tensor& scale = op.input(kScale);
  const Tensor& zero_point = op.input(kZeroPoint);
  EF_TRY(require_type(scale, EF_FLOAT32));
  EF_REQUIRE(is_integer(zero_point.type) && size_of(zero_point.type) <= 4,
             "the integers cannot be {}", name_of(zero_point.type));
  EF_TRY(require_shape("the zero point", zero_point, scale.shape));
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  *plan = {1, shape.count(), 0};
  if (scale.shape.rank || block) {
    EF_REQUIRE(axis >= 0 && axis < shape.rank, "{} has no axis {}", shape, axis);
    const auto along = static_cast<int>(axis);
    *plan = {shape[along], shape.product(along + 1, shape.rank), block};
    Shape expected = block ? shape : Shape{plan->length};
    if (block && plan->length) expected[along] = (plan->length - 1) / block + 1;
    EF_TRY(require_shape("the scale", scale, expected));
  }
  op.set_work(0, 2.0 * static_cast<double>(shape.count()));
  return op.set_output(result, shape);
}

Status prepare_quantize(Op& op) {
  EF_TRY(require_type(op.input(kX), EF_FLOAT32));
  const auto [axis, block] = op.attributes<Attributes>();
  return prepare(op, axis, block, op.input(kZeroPoint).type);
}

Status prepare_dequantize(Op& op) {
  EF_TRY(require_type(op.input(kX), op.input(kZeroPoint).type));
  const auto [axis, block] = op.attributes<ops::dequantize::Attributes>();
  return prepare(op, axis, block, EF_FLOAT32);
}

// Elements whose parameters are `step` (0 or 1) apart.
struct Run {
  Index first;
  Index count;
  Index parameter;
  Index step;
};

void each_run(const Op& op, void (*visit)(const Op&, const Run&)) {
  const Plan& plan = op.plan<Plan>();
  const bool along_last = plan.inner == 1 && plan.length > 1 && !plan.block;
  parallel_elements(op, op.input(kX).count(), [&](Index begin, Index end, int /*thread*/) {
    Run run = {begin, 0, 0, along_last || (plan.block && plan.inner > 1)};
    for (; run.first < end; run.first += run.count) {
      const Index within = run.first % plan.inner;
      const Index place = run.first / plan.inner % plan.length;
      run.parameter = place;
      run.count = along_last ? plan.length - place : plan.inner - within;
      if (plan.block) {
        const Index outer = run.first / plan.inner / plan.length;
        const Index blocks = (plan.length - 1) / plan.block + 1;
        run.parameter = (outer * blocks + place / plan.block) * plan.inner + within;
        if (plan.inner == 1)
          run.count = lesser(plan.block - place % plan.block, plan.length - place);
      }
      run.count = lesser(run.count, end - run.first);
      visit(op, run);
    }
  });
}

uint8_t flip_of(Type type) { return type == EF_INT8 ? 0x80 : 0; }

// The rarer types go one element at a time.
int64_t integer_at(const Tensor& tensor, Index i) {
  const Index size = size_of(tensor.type);
  const uint8_t* bytes = tensor.as<uint8_t>() + i * size;
  int64_t value = is_signed_integer(tensor.type) && bytes[size - 1] >= 0x80 ? -1 : 0;
  for (Index byte = size; byte-- > 0;) value = value * 256 + bytes[byte];
  return value;
}

void quantize_run(const Op& op, const Run& run) {
  const float* x = op.input(kX).as<float>() + run.first;
  const float* scales = op.input(kScale).as<float>() + run.parameter;
  const Tensor& y = op.output();
  const Index size = size_of(y.type);
  uint8_t* out = y.as<uint8_t>() + run.first * size;
  if (size == 1 && !run.step) {
    op.kernels().quantize_bytes(x, *scales, op.input(kZeroPoint).as<uint8_t>()[run.parameter],
                                flip_of(y.type), run.count, out);
    return;
  }
  const int64_t values = int64_t{1} << (8 * size);
  const int64_t lowest = is_signed_integer(y.type) ? -values / 2 : 0;
  for (Index i = 0; i < run.count; ++i) {
    float steps = __builtin_rintf(x[i] / scales[i * run.step]);
    if (!(__builtin_fabsf(steps) < 0x1p40F)) steps = steps > 0 ? 0x1p40F : steps < 0 ? -0x1p40F : 0;
    int64_t sum = static_cast<int64_t>(steps) +
                  integer_at(op.input(kZeroPoint), run.parameter + i * run.step);
    sum = sum < lowest ? lowest : sum >= lowest + values ? lowest + values - 1 : sum;
    for (Index byte = 0; byte < size; ++byte) *out++ = static_cast<uint8_t>(sum >> (8 * byte));
  }
}

void dequantize_run(const Op& op, const Run& run) {
  const Tensor& x = op.input(kX);
  const float* scales = op.input(kScale).as<float>() + run.parameter;
  float* y = op.output().as<float>() + run.first;
  if (size_of(x.type) == 1) {
    op.kernels().dequantize_bytes(x.as<uint8_t>() + run.first, scales,
                                  op.input(kZeroPoint).as<uint8_t>() + run.parameter, run.step,
                                  flip_of(x.type), run.count, y);
    return;
  }
  for (Index i = 0; i < run.count; ++i) {
    const int64_t zero_point = integer_at(op.input(kZeroPoint), run.parameter + i * run.step);
    y[i] = static_cast<float>(integer_at(x, run.first + i) - zero_point) * scales[i * run.step];
  }
}

Status run_quantize(Op& op) {
  each_run(op, quantize_run);
  return {};
}

Status run_dequantize(Op& op) {
  each_run(op, dequantize_run);
  return {};
}

}  // namespace

EF_DEFINE_OP(quantize, prepare_quantize, run_quantize);
EF_DEFINE_OP(dequantize, prepare_dequantize, run_dequantize, OpDefinition::kWidening);

}  // namespace edgeflow
