// Elementwise arithmetic on floats. A bool is 0 or 1.
#pragma once

#include "kernels/activation.h"

namespace edgeflow {

// The numbers are the primitives' opcodes.
enum class Operation : uint8_t {
  kAbsolute = 1,
  kNegate,
  kSign,
  kFloor,
  kCeil,
  kRoundEven,
  kSqrt,
  kExp,
  kLog,
  kErf,
  kSin,
  kCos,
  kAtan,
  kActivation,
  kBitwiseNot,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kRemainder,
  kPower,
  kMinimum,
  kMaximum,
  kPrelu,
  kEqual,
  kLess,
  kLessEqual,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kShiftLeft,
  kShiftRight,
  kSelect,
};

// The others have no float kernel, and are computed in float64.
constexpr bool has_float_kernel(Operation operation) {
  return operation <= Operation::kErf || operation == Operation::kActivation ||
         (operation >= Operation::kAdd && operation <= Operation::kDivide) ||
         (operation >= Operation::kMinimum && operation <= Operation::kLessEqual) ||
         operation == Operation::kSelect;
}

constexpr int arity_of(Operation operation) {
  return operation == Operation::kSelect ? 3 : operation >= Operation::kAdd ? 2 : 1;
}

struct ElementwiseOperand {
  const float* data = nullptr;
  Index step = 1;  // 0 to repeat one element along a row, which a lone operand never does
  Index row_step = 0;
};

EF_DECLARE_KERNELS(
    // Writes `rows` whole rows of `columns` to `out`.
    void elementwise(Operation operation, const Activation& activation,
                     const ElementwiseOperand* operands, float* out, Index rows, Index columns);)

}  // namespace edgeflow
