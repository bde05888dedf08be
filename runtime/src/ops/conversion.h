// Conversion between element types, by a kernel where there is one.
#pragma once

#include "kernels/table.h"
#include "scalar/convert.h"

namespace edgeflow {

// Gives the results of the scalar `convert`.
inline void convert(const Kernels& kernels, const void* from, Type from_type, Index step, void* to,
                    Type to_type, Index count) {
  if (step == 1 && from_type == EF_BOOL && to_type == EF_FLOAT32) {
    kernels.widen_flags(static_cast<const uint8_t*>(from), static_cast<float*>(to), count);
  } else if (step == 1 && from_type == EF_FLOAT32 && to_type == EF_BOOL) {
    kernels.narrow_flags(static_cast<const float*>(from), static_cast<uint8_t*>(to), count);
  } else {
    convert(from, from_type, step, to, to_type, count);
  }
}

}  // namespace edgeflow
