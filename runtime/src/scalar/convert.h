// Conversion between element types. Ops compute the rarer types in one of four wide ones.
#pragma once

#include "base/tensor.h"

namespace edgeflow {

// A float becomes an integer by truncating and saturating, and NaN gives 0. Integers wrap. Floats
// round to even, once. `step` is 1, or 0 to repeat one element.
void convert(const void* from, Type from_type, Index step, void* to, Type to_type, Index count);

// The type that holds every value of `type`: float32, float64, int64 or uint64.
inline Type wide_type(Type type) {
  if (is_float(type)) return type == EF_FLOAT64 ? EF_FLOAT64 : EF_FLOAT32;
  return type == EF_UINT64 ? EF_UINT64 : EF_INT64;
}

// Calls visit(T{}) with the C++ type of a wide type.
template <typename Visit>
void with_wide_type(Type type, const Visit& visit) {
  switch (type) {
    case EF_FLOAT32:
      return visit(float{});
    case EF_FLOAT64:
      return visit(double{});
    case EF_UINT64:
      return visit(uint64_t{});
    default:
      return visit(int64_t{});
  }
}

}  // namespace edgeflow
