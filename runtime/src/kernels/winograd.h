// 3x3 convolution as Winograd's F(4x4, 3x3): a tile of 4x4 results takes 36 multiplications for
// each pair of channels, where the direct sum takes 144.
//
// Transformed weights take four times the memory, so none are kept from run to run. Small ones that
// many tiles share are transformed once in a run. Others are transformed as they are needed, a
// piece at a time in the L1 cache, which is about as fast as reading them from memory.
#pragma once

#include "kernels/gemm.h"
#include "kernels/window.h"

namespace edgeflow {

struct Winograd {
  static constexpr Index kTile = 4;
  static constexpr Index kSide = kTile + 2;
  static constexpr Index kPoints = kSide * kSide;
  // Input and output channels both go in strips of this many.
  static constexpr Index kStrip = 32;
  static constexpr Index kWeightStep = (kStrip + 5) * kStrip + kPanelWidth;

  Window window;
  Index outputs = 0;
  const float* images = nullptr;
  RightPanels weights;
  // Null, or what `winograd_weights` has made of each strip, one after the other.
  const float* transformed = nullptr;
  Epilogue epilogue;
  float* out = nullptr;

  EF_INLINE Index tiles_across() const { return divide_up(window.x.count, kTile); }
  EF_INLINE Index tiles_down() const { return divide_up(window.y.count, kTile); }
  // Floats for one point of some tiles. An odd number of cache lines spreads them over the sets.
  static EF_INLINE constexpr Index point_step(Index tiles, Index channels) {
    return tiles * round_up(channels, kStrip) + kPanelWidth;
  }
  EF_INLINE Index transformed_strip_floats() const { return kPoints * window.channels * kStrip; }
  static EF_INLINE Index work_floats(Index tiles) {
    return kSide * kWeightStep + kPoints * point_step(tiles, kStrip);
  }
};

namespace EF_ISA {

// Fills transformed_strip_floats() for the strip of output channels that starts at `column`.
void winograd_weights(const Winograd& layer, Index column, float* transformed);

// Tiles are numbered across, down and then through the batch.

// Fills kPoints * point_step(tiles, input channels) floats.
void winograd_inputs(const Winograd& layer, Index first_tile, Index tiles, float* inputs);
// Computes those tiles for the strip of output channels that starts at `column`.
void winograd_strip(const Winograd& layer, Index first_tile, Index tiles, Index column,
                    const float* inputs, float* work);

}  // namespace EF_ISA
}  // namespace edgeflow
