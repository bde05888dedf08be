// Between floats and bytes. `flip` is 0x80 for int8, which is then handled as uint8 plus 128.
#pragma once

#include "base/index.h"
#include "simd/isa.h"

namespace edgeflow {

// The least and the greatest of some floats and 0. NaN comes out as one of them.
struct Extremes {
  float low = 0;
  float high = 0;
};

namespace EF_ISA {

Extremes find_extremes(const float* from, Index count);
void quantize_bytes(const float* from, float scale, uint8_t zero_point, uint8_t flip, Index count,
                    uint8_t* out);
// To int8, with a scale for each block that makes its largest size 127.
void quantize_blocks(const float* from, Index length, Index blocks, float* scales, uint8_t* out);
// The parameters are `step` (0 or 1) apart.
void dequantize_bytes(const uint8_t* from, const float* scales, const uint8_t* zero_points,
                      Index step, uint8_t flip, Index count, float* out);

}  // namespace EF_ISA
}  // namespace edgeflow
