// check: passes its operand on if a condition holds, and else fails with the node's message.
#include "ops/operands.h"

namespace edgeflow {
namespace {

// The flag counts as a size, so a failing check stops the planning of all that follows.
Status prepare_check(Op& op) {
  EF_TRY(require_scalar(op.input(1), EF_BOOL));
  EF_REQUIRE(*op.input(1).as<uint8_t>() != 0, "{}", op.node().text);
  op.make_view();
  return op.set_output(op.input(0).type, op.input(0).shape);
}

}  // namespace

EF_DEFINE_OP(check, "ts", prepare_check, nullptr);

}  // namespace edgeflow
