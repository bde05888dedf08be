// quantize and dequantize.
#include "ops/loops.h"
#include "ops/operands.h"
#include "scalar/convert.h"

namespace edgeflow {
namespace {

// The tensor is [outer, length, inner], and its parameters vary along the middle axis.
struct Plan {
  Index length;
  Index inner;
  Index block;
};

Status prepare(Op& op, Type result) {
  const Shape& shape = op.input(0).shape;
  const Tensor& scale = op.input(1);
  const Tensor& zero_point = op.input(2);
  Attributes attributes = op.attributes();
  const Index axis = attributes.integer(-kMaxRank, kMaxRank);
  const Index block = attributes.integer();
  EF_TRY(attributes.finish());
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
  EF_TRY(require_type(op.input(0), EF_FLOAT32));
  return prepare(op, op.input(2).type);
}

Status prepare_dequantize(Op& op) {
  EF_TRY(require_type(op.input(0), op.input(2).type));
  return prepare(op, EF_FLOAT32);
}

constexpr Index kPiece = 64;

// Elements whose parameters are `step` (0 or 1) apart.
struct Piece {
  Index first;
  Index count;
  const float* scales;
  Index step;
  int64_t zero_points[kPiece];
};

void each_piece(const Op& op, void (*visit)(const Op&, const Piece&)) {
  const Plan& plan = op.plan<Plan>();
  const Tensor& zero_point = op.input(2);
  const bool along_last = plan.inner == 1 && !plan.block;
  parallel_elements(op, op.input(0).count(), [&](Index begin, Index end, int /*thread*/) {
    Piece piece;
    for (piece.first = begin; piece.first < end; piece.first += piece.count) {
      const Index within = piece.first % plan.inner;
      const Index place = piece.first / plan.inner % plan.length;
      Index parameter = place;
      Index run = along_last ? plan.length - place : plan.inner - within;
      if (plan.block) {
        const Index outer = piece.first / plan.inner / plan.length;
        const Index blocks = (plan.length - 1) / plan.block + 1;
        parameter = (outer * blocks + place / plan.block) * plan.inner + within;
        if (plan.inner == 1) run = lesser(plan.block - place % plan.block, plan.length - place);
      }
      piece.count = lesser(lesser(run, kPiece), end - piece.first);
      piece.step = along_last || (plan.block && plan.inner > 1);
      piece.scales = op.input(1).as<float>() + parameter;
      convert(zero_point.as<char>() + parameter * size_of(zero_point.type), zero_point.type,
              piece.step, piece.zero_points, EF_INT64, piece.count);
      visit(op, piece);
    }
  });
}

void quantize_piece(const Op& op, const Piece& piece) {
  const float* x = op.input(0).as<float>() + piece.first;
  const Tensor& y = op.output();
  double sums[kPiece];
  for (Index i = 0; i < piece.count; ++i) {
    const float steps = __builtin_rintf(x[i] / piece.scales[i * piece.step]);
    sums[i] = (steps == steps ? steps : 0) + static_cast<double>(piece.zero_points[i]);
  }
  convert(sums, EF_FLOAT64, 1, y.as<char>() + piece.first * size_of(y.type), y.type, piece.count);
}

void dequantize_piece(const Op& op, const Piece& piece) {
  const Tensor& x = op.input(0);
  float* y = op.output().as<float>() + piece.first;
  int64_t integers[kPiece];
  convert(x.as<char>() + piece.first * size_of(x.type), x.type, 1, integers, EF_INT64, piece.count);
  for (Index i = 0; i < piece.count; ++i) {
    y[i] = static_cast<float>(integers[i] - piece.zero_points[i]) * piece.scales[i * piece.step];
  }
}

Status run_quantize(Op& op) {
  each_piece(op, quantize_piece);
  return {};
}

Status run_dequantize(Op& op) {
  each_piece(op, dequantize_piece);
  return {};
}

}  // namespace

EF_DEFINE_OP(quantize, "ttt", prepare_quantize, run_quantize);
EF_DEFINE_OP(dequantize, "ttt", prepare_dequantize, run_dequantize);

}  // namespace edgeflow
