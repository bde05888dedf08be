// How whole numbers become the bytes of a quantized tensor.
#pragma once

#include <cstdint>

namespace edgeflow {

// x gives min(max(x + zero_point, low), high).
struct ByteRange {
  uint8_t zero_point = 0;
  uint8_t low = 0;
  uint8_t high = 255;
};

}  // namespace edgeflow
