// Elementwise arithmetic on floats. A bool is 0 or 1.
#pragma once

#include "kernels/activation.h"

namespace edgeflow {

// Of one element with a float kernel: roughly, in moves of one. Roots and polynomials cost more.
constexpr double cost_of(Operation operation, const Activation& activation) {
  switch (operation) {
    case Operation::kSqrt:
    case Operation::kExp:
    case Operation::kLog:
    case Operation::kErf:
    case Operation::kSin:
    case Operation::kCos:
      return 3;
    default:
      break;
  }
  switch (activation.kind) {
    case ActivationKind::kNone:
    case ActivationKind::kClamp:
    case ActivationKind::kLeakyRelu:
    case ActivationKind::kHardSigmoid:
    case ActivationKind::kHardSwish:
      return 1;
    default:
      return 3;
  }
}

struct ElementwiseOperand {
  const float* data = nullptr;
  Index step = 1;  // 0 to repeat one element along a row
  Index row_step = 0;
};

namespace EF_ISA {

// Writes `rows` of `columns` to `out`, `out_step` apart.
void elementwise(Operation operation, const Activation& activation,
                 const ElementwiseOperand* operands, float* out, Index out_step, Index rows,
                 Index columns);
// Between bools, of which any byte but 0 is true, and floats.
void widen_flags(const uint8_t* from, float* to, Index count);
void narrow_flags(const float* from, uint8_t* to, Index count);

}  // namespace EF_ISA
}  // namespace edgeflow
