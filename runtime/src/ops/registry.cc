// A build for one model defines EF_OP_LIST as a shorter list, and the linker drops the other ops.
#include "ops/op.h"

#ifndef EF_OP_LIST
#define EF_OP_LIST "ops/list.inc"
#endif

namespace edgeflow {

#define EF_OP(opcode, name) extern const OpDefinition op_##name;
#include EF_OP_LIST
#undef EF_OP

const OpDefinition* find_op(uint16_t opcode) {
  switch (opcode) {
#define EF_OP(opcode, name) \
  case opcode:              \
    return &op_##name;
#include EF_OP_LIST
#undef EF_OP
    default:
      return nullptr;
  }
}

}  // namespace edgeflow
