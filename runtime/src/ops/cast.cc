#include "ops/conversion.h"
#include "ops/loops.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

Status plan_conversion(Op& op, Type type) {
  if (type == op.input(0).type) op.make_view();
  op.set_work(0, 3.0 * static_cast<double>(op.input(0).count()));
  return op.set_output(type, op.input(0).shape);
}

Status prepare_cast(Op& op) {
  return plan_conversion(op, op.attributes<ops::cast::Attributes>().dtype);
}

Status run_cast(Op& op) {
  const Tensor& x = op.input(0);
  const Tensor& y = op.output();
  parallel_elements(op, x.count(), [&](Index begin, Index end, int /*thread*/) {
    if (x.type == EF_FLOAT16 && y.type == EF_FLOAT32) {
      return op.kernels().widen_float16(x.as<uint16_t>() + begin, end - begin,
                                        y.as<float>() + begin);
    }
    convert(op.kernels(), x.as<char>() + begin * size_of(x.type), x.type, 1,
            y.as<char>() + begin * size_of(y.type), y.type, end - begin);
  });
  return {};
}

Status prepare_bitcast(Op& op) {
  EF_TRY(plan_conversion(op, op.attributes<ops::bitcast::Attributes>().dtype));
  EF_REQUIRE(size_of(op.input(0).type) == size_of(op.output().type), "the types' widths differ");
  op.make_view();
  return {};
}

}  // namespace

EF_DEFINE_OP(cast, prepare_cast, run_cast, OpDefinition::kWidening);
EF_DEFINE_OP(bitcast, prepare_bitcast, nullptr);

}  // namespace edgeflow
