// Elementwise arithmetic on the wide types, with a defined result for every operand.
#pragma once

#include <type_traits>

#include "base/operations.h"
#include "base/tensor.h"

namespace edgeflow {

// Integers wrap around.
template <typename T>
T combine(Reduction reduction, T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  switch (reduction) {
    case Reduction::kSum:
      return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
    case Reduction::kProduct:
      return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
    case Reduction::kMinimum:
      return a != a || a < b ? a : b;
    default:
      return a != a || a > b ? a : b;
  }
}

// The operands and `out` are `count` elements of `type`: float64, int64 or uint64. `out` may be an
// operand. A comparison gives 0 or 1.
void wide_elementwise(Operation operation, const ActivationKind activation, double alpha,
                      double beta, Type type, const void* const* operands, void* out, Index count);

}  // namespace edgeflow
