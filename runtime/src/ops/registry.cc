// The source that `edgeflow embed` writes has an ef_find_op of its own. The linker then leaves this
// file in the library, and with it the ops that the model does not use. So put nothing else here.
#include "ops/op.h"

namespace edgeflow {

#define EF_OP(opcode, name) extern "C" const OpDefinition ef_op_##name;
#include "ops/list.inc"
#undef EF_OP

const OpDefinition* ef_find_op(uint16_t opcode) {
  switch (opcode) {
#define EF_OP(opcode, name) \
  case opcode:              \
    return &ef_op_##name;
#include "ops/list.inc"
#undef EF_OP
    default:
      return nullptr;
  }
}

}  // namespace edgeflow
