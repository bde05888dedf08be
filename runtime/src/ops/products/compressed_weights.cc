#include "ops/products/compressed_weights.h"

#include "ops/operands.h"

namespace edgeflow {
namespace {

using namespace ops::compressed_product;

Status require_panels(const char* what, const Tensor& tensor, const Shape& shape) {
  EF_REQUIRE(tensor.layout == Layout::kPanels, "{} must be in panels", what);
  return require_shape(what, tensor, shape);
}

}  // namespace

Status read_compressed_weights(const Op& op, Index block, CompressedWeights& weights) {
  const Tensor& tensor = op.input(kWeights);
  EF_REQUIRE(tensor.layout != Layout::kPlain && tensor.type != EF_FLOAT32 &&
                 tensor.shape.rank == 2 && tensor.count(),
             "the weights must be a matrix in panels of float16, int8 or int4");
  weights = {};
  weights.data = tensor.as<uint8_t>();
  weights.depth = tensor.shape[0];
  weights.columns = tensor.shape[1];
  const bool integers = tensor.type == EF_INT8;
  EF_REQUIRE(integers ? op.optional(kScales) != nullptr
                      : !op.optional(kScales) && !op.optional(kZeroPoints),
             "integer weights have scales, and no others do");
  if (!integers) return {};

  EF_REQUIRE(block % 8 == 0, "a block must be a multiple of 8, not {}", block);
  weights.format =
      tensor.layout == Layout::kInt8Panels ? CompressedWeights::kInt8 : CompressedWeights::kInt4;
  weights.block = block ? lesser(block, weights.depth) : weights.depth;
  weights.blocks = divide_up(weights.depth, weights.block);
  const Shape shape = {weights.blocks, weights.columns};
  EF_TRY(require_panels("the scales", op.input(kScales), shape));
  weights.scales = op.input(kScales).data;
  weights.float16_scales = op.input(kScales).type == EF_FLOAT16;
  if (op.optional(kZeroPoints)) {
    EF_TRY(require_type(op.input(kZeroPoints), EF_FLOAT16));
    EF_TRY(require_panels("the zero points", op.input(kZeroPoints), shape));
    weights.zero_points = op.input(kZeroPoints).as<uint16_t>();
  }
  return {};
}

Status plan_compressed_result(Op& op, Type type, const CompressedWeights& weights, Index columns,
                              double speed) {
  Shape shape = op.input(kX).shape;
  EF_TRY(require_type(op.input(kX), type));
  EF_REQUIRE(shape.rank && shape.last() == weights.depth,
             "an input of {} does not fit weights of {}", shape, op.input(kWeights).shape);
  shape[shape.rank - 1] = columns;
  EF_TRY(op.set_output(EF_FLOAT32, shape));
  if (const Tensor* bias = op.optional(kBias)) {
    EF_TRY(require_type(*bias, EF_FLOAT32));
    EF_TRY(require_shape("the bias", *bias, {weights.columns}));
  }
  if (const Tensor* residual = op.optional(kResidual)) {
    EF_TRY(require_type(*residual, EF_FLOAT32));
    EF_TRY(require_shape("the residual", *residual, shape));
  }
  const auto products = static_cast<double>(op.input(kX).count()) * weights.columns;
  op.set_work(2 * products, shape.count() + static_cast<double>(op.input(kWeights).count()) / 4,
              speed);
  return {};
}

}  // namespace edgeflow
