// What the two halves of the float Winograd convolution share. winograd_tiles.cc transforms the
// tiles of the image, and winograd.cc transforms and multiplies the weights.
#pragma once

#include "kernels/winograd.h"
#include "simd/simd.h"

namespace edgeflow::EF_ISA {

constexpr int kTile = Winograd::kTile;
constexpr int kSide = Winograd::kSide;
constexpr Index kStrip = Winograd::kStrip;

// The polynomials are evaluated at 0, +-a, +-b and infinity. These two round less than 1 and 2 do.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;

EF_INLINE F times_plus(float factor, F x, F addend) { return fma(x, splat(factor), addend); }

// Turns the tiles' sums for the strip at `column` into results, and applies the epilogue.
void store_outputs(const Winograd& layer, Index first_tile, Index tiles, Index column,
                   const float* sums);

}  // namespace edgeflow::EF_ISA
