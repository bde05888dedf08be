// Weights that stay in float16, int8 or int4 panels, and are widened as they are read.
#pragma once

#include "base/index.h"
#include "kernels/activation.h"
#include "kernels/integer/panels.h"
#include "simd/isa.h"

namespace edgeflow {

// A matrix of [depth, columns]. Integers stand for (weight - zero point) * scale. The scales and
// zero points are panels of [blocks, columns], with a row for each `block` rows of the weights.
struct CompressedWeights {
  enum Format : uint8_t { kFloat16, kInt8, kInt4 };

  const uint8_t* data = nullptr;
  Format format = kFloat16;
  Index depth = 0;
  Index columns = 0;
  // A multiple of 8, unless there is only one.
  Index block = 0;
  Index blocks = 0;
  const void* scales = nullptr;
  bool float16_scales = false;
  // In float16; null for zeros.
  const uint16_t* zero_points = nullptr;

  EF_INLINE Index panel_bytes() const {
    if (format == kFloat16) return depth * 2 * kPanelWidth;
    return (format == kInt8 ? divide_up(depth, 4) : divide_up(depth, 8)) * kQuadBytes;
  }
};

}  // namespace edgeflow
