// check: passes its operand on if a condition holds, and else fails with the node's message.
#include "ops/operands.h"

namespace edgeflow {
namespace {

using namespace ops::check;

// The flag counts as a size, so a failing check stops the planning of all that follows.
Status prepare_check(Op& op) {
  EF_TRY(require_scalar(op.input(kFlag), EF_BOOL));
  EF_REQUIRE(*op.input(kFlag).as<uint8_t>() != 0, "{}", op.attributes<Attributes>().message);
  op.make_view();
  return op.set_output(op.input(kX).type, op.input(kX).shape);
}

}  // namespace

EF_DEFINE_OP(check, prepare_check, nullptr);

}  // namespace edgeflow
