// The columns that one tile of the integer product covers, and their weights.
#pragma once

#include "kernels/integer/product.h"
#include "kernels/tile_columns.h"
#include "simd/integer.h"

namespace edgeflow::EF_ISA {

struct Strip;
using Finish = void (*)(const Strip& strip, I* sums, Index row, Index rows);

struct Strip {
  const IntegerProduct& product;
  Index column;
  Index columns;
  const int8_t* weights;
  // In the last of its panels, which may be a narrow one.
  Index quad_step;
  // Null for none.
  const int32_t* starts;
  // Null where the tile rounds its sums to bytes itself, which is the common case.
  Finish finish;
  F scales[4];

  EF_INLINE Index place(Index row) const { return row * product.out_step + column; }
  EF_INLINE I start(int vector) const {
    return starts ? load_bytes(starts + vector * kWidth) : I{};
  }
  EF_INLINE const uint8_t* left_row(Index row) const {
    return product.left + product.row_offsets[row];
  }
};

// Whether each even quad has the next beside it, so that a loop can load both at once.
inline bool quads_lie_in_pairs(const IntegerProduct& product) {
  const int32_t* offsets = product.quad_offsets;
  if (product.quads % 2 != 0) return false;
  for (Index q = 0; q < product.quads; q += 2) {
    if (offsets[q + 1] != offsets[q] + 4) return false;
  }
  return product.quads > 0;
}

// Walks down a strip's weights. Each vector is a panel, or they all lie in one.
template <int kVectors>
class WeightCursor {
 public:
  static constexpr Index kPanels = kPanelsOf<kVectors>;
  static_assert(kPanels == 1 || kPanels == kVectors);

  EF_INLINE explicit WeightCursor(const Strip& strip)
      : panel_step_(strip.product.quads * kQuadBytes),
        first_(strip.weights),
        last_(first_ + (kPanels - 1) * panel_step_),
        last_step_(strip.quad_step) {}

  EF_INLINE I operator[](int vector) const {
    if (kPanels == 1) return load_bytes(last_ + vector * kBytes);
    return load_bytes(vector + 1 < kVectors ? first_ + vector * panel_step_ : last_);
  }
  EF_INLINE void advance() {
    first_ += kQuadBytes;
    last_ += last_step_;
  }
  // Each of a strip's first tiles fetches a panel of the next strip.
  EF_INLINE Index distance_for(Index tile) const {
    return tile < kPanels ? (tile + 1) * panel_step_ : 0;
  }
  EF_INLINE void fetch(Index distance) const { prefetch(last_, distance); }

 private:
  Index panel_step_;
  const int8_t* first_;
  const int8_t* last_;
  Index last_step_;
};

// Copies the strip's weights to the product's scratch as int16, in the order [quad][pair][vector].
template <typename Dot, int kVectors>
EF_INLINE void widen_weights(const Strip& strip) {
  int8_t* wide = strip.product.scratch;
  WeightCursor<kVectors> quad(strip);
  for (Index left = strip.product.quads; left > 0; --left, quad.advance()) {
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      I first;
      I second;
      Dot::widen(quad[v], first, second);
      store_bytes(wide + v * kBytes, first);
      store_bytes(wide + (kVectors + v) * kBytes, second);
    }
    wide += 2 * kVectors * kBytes;
  }
}

}  // namespace edgeflow::EF_ISA
