// Loops over the bytes of quantized tensors.
#pragma once

#include "base/index.h"
#include "simd/byte_range.h"
#include "simd/isa.h"

namespace edgeflow {

// `step` is 1, or 0 to repeat one element along a row.
struct ByteRows {
  const uint8_t* data;
  Index row_step;
  Index step;
  int32_t zero_point;
  float scale;
};

// A rectangle of pixels.
struct ByteArea {
  const uint8_t* corner;
  Index rows;
  Index row_step;
  Index columns;
  Index column_step;
};

struct Averaging {
  int32_t zero_point;
  float scale;
  ByteRange range;
};

namespace EF_ISA {

// The sum of the two scaled operands, or their product times a's scale.
void combine_bytes(bool multiplies, const ByteRows& a, const ByteRows& b, ByteRange range,
                   Index rows, Index columns, uint8_t* out);
void look_up(const uint8_t* from, const uint8_t* table, Index count, uint8_t* out);
// Each channel's sum over the area, scaled and then divided by `count`.
void average_bytes(const ByteArea& area, const Averaging& averaging, Index count, Index channels,
                   uint8_t* out);

}  // namespace EF_ISA
}  // namespace edgeflow
