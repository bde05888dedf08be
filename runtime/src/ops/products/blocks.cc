// block_product and rounded_product: products of int8 activations and compressed weights, both with
// scales for blocks of the depth. The first is given those activations, and the second makes them.
//
// Either runs in two rounds. The threads first turn the rows into groups, in shared scratch, and
// then multiply those by strips of the weights.
#include "ops/integer/attributes.h"
#include "ops/operands.h"
#include "ops/products/compressed_weights.h"
#include "ops/products/partition.h"

namespace edgeflow {
namespace {

// block_product has the same operands, up to the residual.
using namespace ops::rounded_product;

// A band's groups should stay in the L2 cache, yet it must repay unpacking all the weights again.
constexpr Index kBandBytes = Index{384} * 1024;
constexpr Index kFewestBandRows = 128;
// A multiple of every tile's width.
constexpr Index kStripColumns = 2 * kPanelWidth;

struct Plan {
  BlockProduct product;
  Index rows;
  Partition partition;
  LayerNorm norm;

  Index depth() const { return product.weights.depth; }
  Index groups_in_row() const { return depth() / kGroupSize; }
};

// `row_scratch` is the bytes that a thread needs to make the groups of one row.
Status plan_rounds(Op& op, Plan& plan, Index row_scratch) {
  const Shape& shape = op.output().shape;
  plan.product.out_step = shape.last();
  plan.rows = shape.product(0, shape.rank - 1);
  if (!plan.rows) return {};

  const Index row_bytes = plan.groups_in_row() * Index{sizeof(Group)};
  // Threads share out strips, so that each unpacks weights of its own, if there are enough.
  const bool by_strips = shape.last() >= 2 * kStripColumns * op.threads();
  const Index bands = divide_up(plan.rows, greater(kBandBytes / row_bytes, kFewestBandRows));
  const Index band_rows = divide_up(plan.rows, by_strips ? bands : round_up(bands, op.threads()));
  plan.partition = Partition(1, plan.rows, shape.last(), 0);
  plan.partition.cut_bands(round_up(band_rows, kRowGrain), 1);
  plan.partition.cut_strips(kStripColumns);

  const Index unpacked = op.kernels().unpacked_bytes(plan.product, plan.rows);
  return op.request_scratch(greater(unpacked, row_scratch), capped_product(plan.rows, row_bytes));
}

// group_row(row, groups, thread) makes the groups of one row.
template <typename GroupRow>
Status run_rounds(const Op& op, const GroupRow& group_row) {
  const Plan& plan = op.plan<Plan>();
  auto* groups = op.shared_scratch<Group>();
  op.parallel(plan.rows, [&](Index begin, Index end, int thread) {
    for (Index row = begin; row < end; ++row) {
      group_row(row, groups + row * plan.groups_in_row(), thread);
    }
  });

  BlockProduct product = plan.product;
  product.left = groups;
  product.out = op.output().as<float>();
  product.epilogue = epilogue_of(op, kBias, product.epilogue.activation);
  plan.partition.run(op, [&](const Block& block) {
    op.kernels().multiply_blocks(product, block.first, block.end, block.first_column,
                                 block.end_column, op.scratch<void>(block.thread));
  });
  return {};
}

bool has_whole_groups(const CompressedWeights& weights) {
  return weights.format != CompressedWeights::kFloat16 && weights.block % kGroupSize == 0 &&
         weights.depth % weights.block == 0;
}

Status prepare_block_product(Op& op) {
  const auto attributes = op.attributes<ops::block_product::Attributes>();
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  plan->product.epilogue.activation = activation_of(attributes);
  CompressedWeights& weights = plan->product.weights;
  EF_TRY(read_compressed_weights(op, attributes.block, weights));
  EF_TRY(plan_compressed_result(op, EF_INT8, weights, weights.columns, kByteSpeed));
  EF_REQUIRE(weights.format == CompressedWeights::kInt4 && has_whole_groups(weights),
             "it takes int4 weights in whole blocks of a multiple of {}", kGroupSize);

  const Tensor& scales = op.input(ops::block_product::kXScales);
  Shape shape = op.input(kX).shape;
  shape[shape.rank - 1] = weights.blocks;
  EF_TRY(require_type(scales, EF_FLOAT32));
  EF_TRY(require_shape("the input's scales", scales, shape));
  return plan_rounds(op, *plan, 0);
}

Status run_block_product(Op& op) {
  const CompressedWeights& weights = op.plan<Plan>().product.weights;
  const auto* values = op.input(kX).as<int8_t>();
  const auto* scales = op.input(ops::block_product::kXScales).as<float>();
  return run_rounds(op, [&](Index row, Group* groups, int /*thread*/) {
    op.kernels().make_groups(values + row * weights.depth, scales + row * weights.blocks,
                             weights.block, weights.depth, weights.format, groups);
  });
}

Status prepare_rounded_product(Op& op) {
  const auto attributes = op.attributes<Attributes>();
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  plan->product.epilogue.activation = activation_of(attributes);
  plan->product.gated = attributes.gated;
  plan->norm.epsilon = static_cast<float>(attributes.epsilon);
  plan->norm.center = attributes.center;

  CompressedWeights& weights = plan->product.weights;
  EF_TRY(read_compressed_weights(op, attributes.block, weights));
  EF_REQUIRE(has_whole_groups(weights),
             "it takes integer weights in whole blocks of a multiple of {}", kGroupSize);
  EF_REQUIRE(
      !attributes.gated || (weights.columns % (2 * kPanelWidth) == 0 && !op.optional(kResidual)),
      "a gated product has two halves of whole panels, and no residual");
  const Index columns = attributes.gated ? weights.columns / 2 : weights.columns;
  EF_TRY(plan_compressed_result(op, EF_FLOAT32, weights, columns, kByteSpeed));

  EF_REQUIRE(op.optional(kGain) || !op.optional(kOffset), "an offset needs a gain");
  for (const Operand vector : {kGain, kOffset}) {
    if (!op.optional(vector)) continue;
    EF_TRY(require_type(op.input(vector), EF_FLOAT32));
    EF_TRY(require_shape("the gain and offset", op.input(vector), {weights.depth}));
  }
  return plan_rounds(op, *plan, op.optional(kGain) ? weights.depth * Index{sizeof(float)} : 0);
}

Status run_rounded_product(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const Index depth = plan.depth();
  LayerNorm norm = plan.norm;
  if (op.optional(kGain)) norm.gain = op.input(kGain).as<float>();
  if (op.optional(kOffset)) norm.bias = op.input(kOffset).as<float>();
  return run_rounds(op, [&](Index row, Group* groups, int thread) {
    const float* x = op.input(kX).as<float>() + row * depth;
    if (norm.gain) {
      auto* normalized = op.scratch<float>(thread);
      op.kernels().layer_norm_row(norm, x, normalized, depth);
      x = normalized;
    }
    op.kernels().round_to_groups(x, depth, plan.product.weights.format, groups);
  });
}

}  // namespace

EF_DEFINE_OP(block_product, prepare_block_product, run_block_product);
EF_DEFINE_OP(rounded_product, prepare_rounded_product, run_rounded_product);

}  // namespace edgeflow
