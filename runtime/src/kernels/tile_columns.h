// How the columns of a product are cut into tiles.
#pragma once

#include "simd/simd.h"

namespace edgeflow::EF_ISA {

// The panels that a tile of this many vectors reads.
template <int kVectors>
constexpr Index kPanelsOf = divide_up(Index{kVectors} * kWidth, kPanelWidth);

// The width of the next tile, where `remaining` columns are left and a tile has up to `vectors`.
EF_INLINE Index next_tile_columns(Index remaining, int vectors) {
  const Index widest = Index{vectors} * kWidth;
  const bool leaves_one_vector = divide_up(remaining, kWidth) == vectors + 1;
  if (tuning::kAvoidsNarrowTiles && leaves_one_vector) return widest - kWidth;
  return lesser(widest, remaining);
}

}  // namespace edgeflow::EF_ISA
