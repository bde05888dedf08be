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

template <bool kMultiplies>
Status prepare_arithmetic(Op& op) {
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  Attributes attributes = op.attributes();
  attributes.integer(2, 2);
  Shape shape;
  for (const int i : {0, 1}) {
    plan->operands[i].zero_point = read_byte(attributes);
    if (i == 0 || !kMultiplies) EF_TRY(read_scale(attributes, plan->operands[i].scale));
    EF_TRY(require_type(op.input(i), EF_UINT8));
    EF_TRY(broadcast_with(shape, op.input(i).shape));
    op.allow_in_place(i);
  }
  plan->range = read_range(attributes);
  EF_TRY(attributes.finish());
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
  const Tensor& table = op.input(1);
  EF_TRY(op.attributes().finish());
  for (const int i : {0, 1}) {
    const Type type = op.input(i).type;
    EF_REQUIRE(type == EF_INT8 || type == EF_UINT8, "it takes bytes, not {}", name_of(type));
  }
  EF_TRY(require_shape("the table", table, {256}));
  op.allow_in_place(0);
  op.set_work(0, static_cast<double>(op.input(0).count()) / 2);
  return op.set_output(table.type, op.input(0).shape);
}

Status run_look_up(Op& op) {
  const auto kernel = op.kernels().look_up;
  parallel_elements(op, op.output().count(), [&](Index begin, Index end, int /*thread*/) {
    kernel(op.input(0).as<uint8_t>() + begin, op.input(1).as<uint8_t>(), end - begin,
           op.output().as<uint8_t>() + begin);
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(integer_add, "tt", prepare_arithmetic<false>, run_arithmetic<false>);
EF_DEFINE_OP(integer_multiply, "tt", prepare_arithmetic<true>, run_arithmetic<true>);
EF_DEFINE_OP(look_up, "tt", prepare_look_up, run_look_up);

}  // namespace edgeflow
