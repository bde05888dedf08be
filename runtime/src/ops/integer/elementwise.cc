// Sums, products and tables of bytes.
#include "kernels/integer/elementwise.h"

#include "ops/integer/attributes.h"
#include "ops/loops.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

struct Plan {
  ByteRows operands[2];
  ByteRange range;
  Loops<2> loops;
};

Status plan_arithmetic(Op& op, const uint8_t (&zero_points)[2], const double (&scales)[2],
                       const uint8_t (&output)[3]) {
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  Shape shape;
  for (const int i : {0, 1}) {
    plan->operands[i].zero_point = zero_points[i];
    plan->operands[i].scale = static_cast<float>(scales[i]);
    EF_TRY(require_type(op.input(i), EF_UINT8));
    EF_TRY(broadcast_with(shape, op.input(i).shape));
  }
  EF_TRY(read_range(output, plan->range));
  EF_TRY(op.set_output(EF_UINT8, shape));
  if (!shape.count()) return {};
  for (const int i : {0, 1}) broadcast_steps(op.input(i).shape, shape, plan->loops.steps[i]);
  plan->loops.merge(shape);
  for (const int i : {0, 1}) {
    plan->operands[i].row_step = plan->loops.row_step(i);
    plan->operands[i].step = plan->loops.column_step(i);
  }
  op.set_work(0, static_cast<double>(shape.count()));
  return {};
}

Status prepare_add(Op& op) {
  const auto add = op.attributes<ops::integer_add::Attributes>();
  return plan_arithmetic(op, add.zero_points, {add.a_scale, add.b_scale}, add.output);
}

// The kernel takes the one scale of a product from its first operand.
Status prepare_multiply(Op& op) {
  const auto multiply = op.attributes<ops::integer_multiply::Attributes>();
  return plan_arithmetic(op, multiply.zero_points, {multiply.scale, 0}, multiply.output);
}

template <bool kMultiplies>
Status run_arithmetic(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const auto combine = op.kernels().combine_bytes;
  parallel_elements(op, op.output().count(), [&](Index begin, Index end, int /*thread*/) {
    plan.loops.each_block(begin, end, [&](const Index* at, Index first, Index rows, Index columns) {
      ByteRows a = plan.operands[0];
      ByteRows b = plan.operands[1];
      a.data = op.input(0).as<uint8_t>() + at[0];
      b.data = op.input(1).as<uint8_t>() + at[1];
      combine(kMultiplies, a, b, plan.range, rows, columns, op.output().as<uint8_t>() + first);
    });
  });
  return {};
}

Status prepare_look_up(Op& op) {
  using namespace ops::look_up;
  const Tensor& table = op.input(kTable);
  for (const int i : {kX, kTable}) {
    const Type type = op.input(i).type;
    EF_REQUIRE(type == EF_INT8 || type == EF_UINT8, "it takes bytes, not {}", name_of(type));
  }
  EF_TRY(require_shape("the table", table, {256}));
  op.set_work(0, static_cast<double>(op.input(kX).count()) / 2);
  return op.set_output(table.type, op.input(kX).shape);
}

Status run_look_up(Op& op) {
  using namespace ops::look_up;
  const auto kernel = op.kernels().look_up;
  parallel_elements(op, op.output().count(), [&](Index begin, Index end, int /*thread*/) {
    kernel(op.input(kX).as<uint8_t>() + begin, op.input(kTable).as<uint8_t>(), end - begin,
           op.output().as<uint8_t>() + begin);
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(integer_add, prepare_add, run_arithmetic<false>);
EF_DEFINE_OP(integer_multiply, prepare_multiply, run_arithmetic<true>);
EF_DEFINE_OP(look_up, prepare_look_up, run_look_up);

}  // namespace edgeflow
