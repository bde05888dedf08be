#include "kernels/integer/compressed.h"
#include "ops/conversion.h"
#include "ops/loops.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

Status prepare_cast(Op& op) {
  Attributes attributes = op.attributes();
  const Type type = attributes.type();
  EF_TRY(attributes.finish());
  if (type == op.input(0).type) op.make_view();
  op.set_work(0, 3.0 * static_cast<double>(op.input(0).count()));
  return op.set_output(type, op.input(0).shape);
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
  EF_TRY(prepare_cast(op));
  EF_REQUIRE(size_of(op.input(0).type) == size_of(op.output().type), "the types' widths differ");
  op.make_view();
  return {};
}

}  // namespace

EF_DEFINE_OP(cast, "t", prepare_cast, run_cast, 1, OpDefinition::kWidening);
EF_DEFINE_OP(bitcast, "t", prepare_bitcast, nullptr);

}  // namespace edgeflow
