// Elementwise arithmetic on floats. A bool is 0 or 1.
#pragma once

#include "kernels/activation.h"

namespace edgeflow {

// The others have no float kernel, and are computed in float64.
constexpr bool has_float_kernel(Operation operation) {
  return operation <= Operation::kCos || operation == Operation::kActivation ||
         (operation >= Operation::kAdd && operation <= Operation::kDivide) ||
         (operation >= Operation::kMinimum && operation <= Operation::kLessEqual) ||
         operation == Operation::kSelect || operation == Operation::kCast;
}

// Of one element with a float kernel: roughly, in moves of one.
constexpr double cost_of(Operation operation, const Activation& activation) {
  const bool hard = (operation >= Operation::kSqrt && operation <= Operation::kCos) ||
                    activation.kind >= Activation::kSigmoid;
  return hard ? 3 : 1;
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
