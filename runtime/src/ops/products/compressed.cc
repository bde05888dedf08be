// Products with, and columns of, weights that stay compressed.
#include "kernels/integer/compressed.h"

#include "kernels/gemm.h"
#include "ops/indices.h"
#include "ops/operands.h"
#include "ops/products/compressed_weights.h"
#include "ops/products/partition.h"

namespace edgeflow {
namespace {

// compressed_gather has the first four of these operands, with its indices in the place of x.
using namespace ops::compressed_product;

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

Status prepare_compressed(Op& op) {
  const auto attributes = op.attributes<Attributes>();
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  plan->activation = activation_of(attributes);
  EF_TRY(read_compressed_weights(op, attributes.block, plan->weights));
  const Index columns = plan->weights.columns;
  EF_TRY(plan_compressed_result(op, EF_FLOAT32, plan->weights, columns, 1));
  plan->rows = op.output().count() / columns;
  plan->strip_columns =
      Sharing(op.kernels().float_tile, plan->rows, columns, op.threads()).column_grain;
  plan->strips = Partition::in_strips(plan->rows, columns, plan->strip_columns);
  if (plan->rows <= kFewRows) return {};
  const Index strip = lesser(round_up(columns, kPanelWidth), plan->strip_columns);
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

Status prepare_gather(Op& op) {
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  const Index block = op.attributes<ops::compressed_gather::Attributes>().block;
  EF_TRY(read_compressed_weights(op, block, plan->weights));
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
EF_DEFINE_OP(compressed_gather, prepare_gather, run_gather, OpDefinition::kLookup);

}  // namespace edgeflow
