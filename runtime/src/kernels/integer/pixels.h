// Filtering the bytes of an image along one axis, in fixed point.
#pragma once

#include "base/index.h"
#include "simd/isa.h"

namespace edgeflow {

// The weights of one result sum to about 1 << kPixelFractionBits.
constexpr int kPixelFractionBits = 22;
// filter_columns works on up to this many rows and results at a time. Both suit the widest vectors.
constexpr Index kPixelTileRows = 16;
constexpr Index kPixelTileColumns = 64;

// Result i is the sum of `taps` neighbours from place firsts[i] on, times row i of `weights`. It is
// rounded half up, and clamped to a byte. `firsts` never falls.
struct PixelFilterBank {
  const int32_t* firsts;
  const int32_t* weights;
  Index taps;
  Index results;

  // The place after the last that the results below `end` read.
  EF_INLINE Index reach(Index end) const { return firsts[end - 1] + taps; }
};

struct PixelRows {
  const uint8_t* from;
  Index from_step;
  uint8_t* to;
  Index to_step;
};

// The scratch of filter_columns, if no kPixelTileColumns results read more than `span` pixels.
EF_INLINE Index pixel_scratch_bytes(Index span, Index channels) {
  const Index columns = round_up(span * channels, kPixelTileColumns) + kPixelTileColumns * channels;
  return capped_product(columns, kPixelTileRows, sizeof(int32_t));
}

namespace EF_ISA {

// Changes the width of `count` rows. A pixel has 1 or 3 channels.
void filter_columns(const PixelFilterBank& bank, const PixelRows& rows, Index count, Index channels,
                    int32_t* scratch);
// Changes the height: makes the rows from `begin` up to `end`, of `bytes` each.
void filter_rows(const PixelFilterBank& bank, const PixelRows& rows, Index begin, Index end,
                 Index bytes);

}  // namespace EF_ISA
}  // namespace edgeflow
