// Products with, and columns of, weights that stay compressed.
#include "kernels/integer/compressed.h"

#include "kernels/gemm.h"
#include "ops/indices.h"
#include "ops/integer/attributes.h"
#include "ops/operands.h"
#include "ops/products/partition.h"

namespace edgeflow {
namespace {

// block_product has the operands of compressed_product and then one more. compressed_gather has the
// first four, with its indices in the place of x.
using namespace ops::block_product;

// Up to this many rows each read the weights as they are. More share a widened strip of them.
constexpr Index kFewRows = 2;

struct Plan {
  CompressedWeights weights;
  Index rows;
  Activation activation;
  // Threads share out the columns, so that each reads and widens weights of its own.
  Index strip_columns;
  Partition strips;
};

Status require_panels(const char* what, const Tensor& tensor, const Shape& shape) {
  EF_REQUIRE(tensor.layout == Layout::kPanels, "{} must be in panels", what);
  return require_shape(what, tensor, shape);
}

Status plan_weights(Op& op, Index block, Plan*& plan) {
  EF_TRY(op.make_plan(plan));
  const Tensor& tensor = op.input(kWeights);
  EF_REQUIRE(tensor.layout != Layout::kPlain && tensor.type != EF_FLOAT32 &&
                 tensor.shape.rank == 2 && tensor.count(),
             "the weights must be a matrix in panels of float16, int8 or int4");
  CompressedWeights& weights = plan->weights = {};
  weights.data = tensor.as<uint8_t>();
  weights.depth = tensor.shape[0];
  plan->weights.columns = tensor.shape[1];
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
  const Shape shape = {weights.blocks, plan->weights.columns};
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

template <typename ProductAttributes>
Status plan_product(Op& op, Type type, Tile tile, double speed, Plan*& plan) {
  const auto attributes = op.attributes<ProductAttributes>();
  EF_TRY(plan_weights(op, attributes.block, plan));
  plan->activation = activation_of(attributes);
  Shape shape = op.input(kX).shape;
  EF_TRY(require_type(op.input(kX), type));
  EF_REQUIRE(shape.rank && shape.last() == plan->weights.depth,
             "an input of {} does not fit weights of {}", shape, op.input(kWeights).shape);
  plan->rows = shape.product(0, shape.rank - 1);
  shape[shape.rank - 1] = plan->weights.columns;
  EF_TRY(op.set_output(EF_FLOAT32, shape));
  for (const Operand addend : {kBias, kResidual}) {
    if (op.optional(addend)) EF_TRY(require_type(op.input(addend), EF_FLOAT32));
  }
  const auto count = static_cast<double>(shape.count());
  op.set_work(2 * count * static_cast<double>(plan->weights.depth),
              count + static_cast<double>(op.input(kWeights).count()) / 4, speed);
  const Index columns = plan->weights.columns;
  plan->strip_columns = Sharing(tile, plan->rows, columns, op.threads()).column_grain;
  plan->strips = Partition::in_strips(plan->rows, columns, plan->strip_columns);
  return check_epilogue(op, kBias, shape);
}

Status prepare_compressed(Op& op) {
  Plan* plan = nullptr;
  EF_TRY(plan_product<ops::compressed_product::Attributes>(op, EF_FLOAT32, op.kernels().float_tile,
                                                           1, plan));
  if (plan->rows <= kFewRows) return {};
  const Index strip = lesser(round_up(plan->weights.columns, kPanelWidth), plan->strip_columns);
  return op.request_scratch(capped_product(plan->weights.depth, strip, sizeof(float)));
}

void multiply_rows(const Op& op, const Plan& plan, Index first, Index end) {
  const CompressedWeights& weights = plan.weights;
  const Epilogue epilogue = epilogue_of(op, kBias, plan.activation);
  for (Index row = 0; row < plan.rows; ++row) {
    op.kernels().multiply_row(op.input(kX).as<float>() + row * weights.depth, weights,
                              epilogue.from(row, 0, weights.columns), first, end,
                              op.output().as<float>() + row * weights.columns);
  }
}

void multiply_widened(const Op& op, const Plan& plan, Index first, Index end, float* panels) {
  op.kernels().widen_panels(plan.weights, first, end, panels);
  MatrixProduct product;
  product.left.data = op.input(kX).as<float>();
  product.left.row_step = product.left.length = plan.weights.depth;
  product.right = packed_panels(panels, plan.weights.depth);
  product.out = op.output().as<float>() + first;
  product.out_step = plan.weights.columns;
  product.epilogue = epilogue_of(op, kBias, plan.activation).from(0, first, product.out_step);
  op.kernels().multiply(product, 0, plan.rows, 0, end - first);
}

Status run_compressed(Op& op) {
  const Plan& plan = op.plan<Plan>();
  plan.strips.run(op, [&](const Block& block) {
    for (Index first = block.first_column; first < block.end_column; first += plan.strip_columns) {
      const Index end = lesser(first + plan.strip_columns, block.end_column);
      if (plan.rows <= kFewRows) {
        multiply_rows(op, plan, first, end);
      } else {
        multiply_widened(op, plan, first, end, op.scratch<float>(block.thread));
      }
    }
  });
  return {};
}

Status prepare_blocks(Op& op) {
  Plan* plan = nullptr;
  EF_TRY(plan_product<ops::block_product::Attributes>(op, EF_INT8, op.kernels().integer_tile,
                                                      kByteSpeed, plan));
  const CompressedWeights& weights = plan->weights;
  EF_REQUIRE(weights.format == CompressedWeights::kInt4 && weights.block % kGroupSize == 0 &&
                 weights.depth % weights.block == 0,
             "it takes int4 weights in whole blocks of a multiple of {}", kGroupSize);
  Shape scales = op.input(kX).shape;
  scales[scales.rank - 1] = weights.blocks;
  EF_TRY(require_type(op.input(kXScales), EF_FLOAT32));
  EF_TRY(require_shape("the input's scales", op.input(kXScales), scales));
  return op.request_scratch(0, op.input(kX).count() / kGroupSize * Index{sizeof(GroupTerms)});
}

Status run_blocks(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const Tensor& x = op.input(kX);
  auto* terms = op.shared_scratch<GroupTerms>();
  op.kernels().find_group_terms(x.as<int8_t>(), op.input(kXScales).as<float>(), plan.weights.block,
                                x.count() / kGroupSize, terms);
  const BlockProduct product = {x.as<int8_t>(),
                                terms,
                                plan.rows,
                                plan.weights,
                                op.output().as<float>(),
                                plan.weights.columns,
                                epilogue_of(op, kBias, plan.activation)};
  plan.strips.run(op, [&](const Block& block) {
    op.kernels().multiply_blocks(product, block.first_column, block.end_column);
  });
  return {};
}

Status prepare_gather(Op& op) {
  Plan* plan = nullptr;
  EF_TRY(plan_weights(op, op.attributes<ops::compressed_gather::Attributes>().block, plan));
  EF_TRY(require_indices(op.input(kX)));
  EF_TRY(require_rank(op.input(kX), 0, kMaxRank - 1));
  Shape shape = op.input(kX).shape;
  shape.append(plan->weights.depth);
  EF_TRY(op.set_output(EF_FLOAT32, shape));
  op.set_work(0, 8.0 * static_cast<double>(shape.count()));
  return {};
}

Status run_gather(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const Tensor& indices = op.input(kX);
  EF_TRY(check_indices(indices, plan.weights.columns));
  op.parallel(indices.count(), [&](Index begin, Index end, int /*thread*/) {
    for (Index i = begin; i < end; ++i) {
      op.kernels().widen_column(plan.weights, index_at(indices, i, plan.weights.columns),
                                op.output().as<float>() + i * plan.weights.depth);
    }
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(compressed_product, prepare_compressed, run_compressed);
EF_DEFINE_OP(block_product, prepare_blocks, run_blocks);
EF_DEFINE_OP(compressed_gather, prepare_gather, run_gather);

}  // namespace edgeflow
