// matmul: float32 by its kernel, and other types by a plain loop.
#include "ops/operands.h"
#include "ops/products/float_product.h"
#include "scalar/arithmetic.h"
#include "scalar/convert.h"

namespace edgeflow {
namespace {

using namespace ops::matmul;

struct Plan {
  Activation activation;
  // The leading axes, and each operand's steps along them, in matrices.
  Shape batch;
  Index steps[2][kMaxRank];
  Index rows;
  Index row_step;
  Index depth_step;
  RightOperand right;
  ParallelProduct parallel;
  // Each thread takes whole matrices.
  bool by_matrix;

  Index offset_of(int operand, Index matrix) const {
    Index offset = 0;
    for (int axis = batch.rank - 1; axis >= 0; matrix /= batch[axis--]) {
      offset += matrix % batch[axis] * steps[operand][axis];
    }
    return offset * right.depth * (operand ? right.columns : rows);
  }
};

Shape leading_axes(Shape shape) {
  shape.rank -= 2;
  return shape;
}

Status prepare_other_types(Op& op, const Plan& plan) {
  EF_TRY(require_type(op.input(kWeights), op.input(kX).type));
  EF_REQUIRE(!op.optional(kBias) && !op.optional(kResidual) &&
                 plan.activation.kind == ActivationKind::kNone &&
                 op.input(kWeights).layout == Layout::kPlain,
             "only float32 has an epilogue or panels");
  const int64_t bytes =
      (int64_t{op.input(kX).count()} + op.input(kWeights).count() + plan.right.columns) * 8;
  return op.request_scratch(0, bytes > kMaxBytes ? kMaxBytes + 1 : static_cast<Index>(bytes));
}

Status prepare(Op& op) {
  const Tensor& a = op.input(kX);
  const Tensor& b = op.input(kWeights);
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  const auto attributes = op.attributes<Attributes>();
  const bool transpose_a = attributes.transpose_a;
  const bool transpose_b = attributes.transpose_b;
  plan->activation = activation_of(attributes);
  EF_TRY(require_rank(a, 2));
  EF_TRY(require_rank(b, 2));
  EF_REQUIRE(b.layout == Layout::kPlain || (b.shape.rank == 2 && !transpose_b),
             "panels are one matrix");

  const Index rows = a.shape[a.shape.rank - 2 + transpose_a];
  const Index depth = a.shape[a.shape.rank - 1 - transpose_a];
  const Index columns = b.shape[b.shape.rank - 1 - transpose_b];
  EF_REQUIRE(depth == b.shape[b.shape.rank - 2 + transpose_b], "{} and {} cannot be multiplied",
             a.shape, b.shape);
  plan->batch = leading_axes(a.shape);
  EF_TRY(broadcast_with(plan->batch, leading_axes(b.shape)));
  Shape shape = plan->batch;
  shape.append(rows);
  shape.append(columns);
  EF_TRY(op.set_output(a.type, shape));
  EF_TRY(check_epilogue(op, kBias, shape));

  plan->rows = rows;
  plan->row_step = transpose_a ? 1 : depth;
  plan->depth_step = transpose_a ? rows : 1;
  if (leading_axes(b.shape).count() == 1 && !transpose_a) {
    plan->rows *= plan->batch.count();
    plan->batch = {};
  }
  broadcast_steps(leading_axes(a.shape), plan->batch, plan->steps[0]);
  broadcast_steps(leading_axes(b.shape), plan->batch, plan->steps[1]);
  plan->right = {depth, columns, transpose_b ? 1 : columns, transpose_b ? depth : 1};
  const auto count = static_cast<double>(shape.count());
  op.set_work(2 * count * static_cast<double>(depth), count + static_cast<double>(b.count()));
  if (a.type != EF_FLOAT32) return prepare_other_types(op, *plan);

  EF_TRY(require_all_float32(op));
  EF_TRY(plan->right.plan(b, plan->rows));
  plan->parallel.plan(op, plan->rows, plan->right);
  const Index matrices = plan->batch.count();
  plan->by_matrix =
      matrices > 1 && (matrices % op.threads() == 0 || matrices >= Index{4} * op.threads());
  const Index bytes = plan->right.scratch_bytes();
  return plan->by_matrix ? op.request_scratch(bytes) : op.request_scratch(0, bytes);
}

void multiply_other_types(const Op& op, const Plan& plan) {
  const Type type = op.output().type;
  const Type wide = wide_type(type);
  const RightOperand& right = plan.right;
  with_wide_type(wide, [&](auto zero) {
    using T = decltype(zero);
    T* a = op.shared_scratch<T>();
    T* b = a + op.input(kX).count();
    T* sums = b + op.input(kWeights).count();
    convert(op.input(kX).data, type, 1, a, wide, op.input(kX).count());
    convert(op.input(kWeights).data, type, 1, b, wide, op.input(kWeights).count());
    for (Index at = 0; at < plan.batch.count() * plan.rows; ++at) {
      const T* row = a + plan.offset_of(0, at / plan.rows) + at % plan.rows * plan.row_step;
      const T* matrix = b + plan.offset_of(1, at / plan.rows);
      for (Index n = 0; n < right.columns; ++n) sums[n] = 0;
      for (Index k = 0; k < right.depth; ++k) {
        for (Index n = 0; n < right.columns; ++n) {
          const T weight = matrix[k * right.row_step + n * right.column_step];
          sums[n] = combine(Reduction::kSum, sums[n],
                            combine(Reduction::kProduct, row[k * plan.depth_step], weight));
        }
      }
      convert(sums, wide, 1, op.output().as<char>() + at * right.columns * size_of(type), type,
              right.columns);
    }
  });
}

MatrixProduct product_of(const Op& op, const Plan& plan, Index matrix) {
  const Index offset = matrix * plan.rows * plan.right.columns;
  MatrixProduct product;
  product.left.data = op.input(kX).as<float>() + plan.offset_of(0, matrix);
  product.left.row_step = plan.row_step;
  product.left.length = plan.right.depth;
  product.left.depth_step = plan.depth_step;
  product.out = op.output().as<float>() + offset;
  product.out_step = plan.right.columns;
  product.epilogue =
      epilogue_of(op, kBias, plan.activation).from(matrix * plan.rows, 0, product.out_step);
  return product;
}

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const RightOperand& right = plan.right;
  if (op.output().type != EF_FLOAT32) {
    multiply_other_types(op, plan);
  } else if (plan.by_matrix) {
    op.parallel(plan.batch.count(), [&](Index begin, Index end, int thread) {
      for (Index i = begin; i < end; ++i) {
        MatrixProduct product = product_of(op, plan, i);
        const Index offset = plan.offset_of(1, i);
        right.pack(op, op.input(kWeights), offset, op.scratch<float>(thread), 0, right.columns);
        product.right = right.panels(op.input(kWeights), offset, op.scratch<float>(thread));
        op.kernels().multiply(product, 0, plan.rows, 0, right.columns);
      }
    });
  } else {
    for (Index i = 0; i < plan.batch.count(); ++i) {
      plan.parallel.run(op, product_of(op, plan, i), right, op.input(kWeights),
                        plan.offset_of(1, i), op.shared_scratch<float>());
    }
  }
  return {};
}

}  // namespace

EF_DEFINE_OP(matmul, prepare, run);

}  // namespace edgeflow
