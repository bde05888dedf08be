// The product in integer/blocks.h with i8mm, for many rows. The sums of a tile stay in squares of
// two rows and two columns, and each gets the same steps in floats as in blocks.cc.
#pragma once

#include "kernels/integer/block_weights.h"
#include "simd/neon/matrices.h"
#include "simd/neon/ordered.h"

namespace edgeflow::EF_ISA {

// Takes the place of UnpackedStrip. Its weights are signed, so a group needs no correction.
class I8mmStrip {
 public:
  static constexpr int kRows = 4;
  static constexpr int kVectors = 4;
  // A row of squares across the strip, and the instructions that make one over a group.
  static constexpr int kSquares = 2 * kVectors;
  static constexpr int kSteps = kGroupQuads / 2;

  struct GroupWeights {
    I columns[kSteps][kSquares];
    // Of a square's two columns, twice over.
    F scales[kSquares];
    F zero_points[kSquares];
  };

  EF_INLINE explicit I8mmStrip(const GroupWeights* groups) : group_(groups) {}

  template <typename Packed>
  static void unpack(const CompressedWeights& weights, Index column, GroupWeights* to) {
    const int8x16_t offset = vdupq_n_s8(weights.format == CompressedWeights::kInt4 ? 8 : 0);
    const auto spread = [](F x, F* squares) EF_LAMBDA {
      squares[0] = first_halves(x, x);
      squares[1] = second_halves(x, x);
    };
    Packed packed(weights, column);
    for (const GroupWeights* end = to + weights.depth / kGroupSize; to < end; ++to) {
      packed.fetch_ahead();
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        const auto quad = [&](int i) EF_LAMBDA {
          return I(vsubq_s8(int8x16_t(packed.quad(v, 0, i)), offset));
        };
        EF_UNROLL for (int step = 0; step < kSteps; ++step) {
          pair_columns(quad(2 * step), quad(2 * step + 1), to->columns[step] + 2 * v);
        }
        spread(packed.scale(v), to->scales + 2 * v);
        if (weights.zero_points) spread(packed.zero_point(v), to->zero_points + 2 * v);
      }
      packed.next_group();
    }
  }

  // Adds `count` groups of each row to the sums, and calls fetch(*this) before each.
  template <bool kHasZeroPoints, typename Fetch>
  EF_INLINE void add_groups(const Group* (&groups)[kRows], Index count, F (&sums)[kRows][kVectors],
                            const Fetch& fetch) {
    swap_rows_and_squares(sums);
    for (; count > 0; --count, ++group_) {
      fetch(*this);
      EF_UNROLL for (int r = 0; r < kRows; r += 2) {
        add_group<kHasZeroPoints>(*groups[r]++, *groups[r + 1]++, sums[r], sums[r + 1]);
      }
    }
    swap_rows_and_squares(sums);
  }

 private:
  static EF_INLINE void swap_rows_and_squares(F (&sums)[kRows][kVectors]) {
    EF_UNROLL for (int r = 0; r < kRows; r += 2) {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        const F upper = sums[r][v];
        sums[r][v] = first_halves(upper, sums[r + 1][v]);
        sums[r + 1][v] = second_halves(upper, sums[r + 1][v]);
      }
    }
  }

  // For two rows. Each vector of columns has one square in `even`, and the next in `odd`.
  template <bool kHasZeroPoints>
  EF_INLINE void add_group(const Group& upper, const Group& lower, F (&even)[kVectors],
                           F (&odd)[kVectors]) const {
    // Loading the weights again for these rows is free, but keeping them would spill the sums.
    const GroupWeights* weights = ordered::forgotten(group_);
    I rows[kSteps];
    EF_UNROLL for (int step = 0; step < kSteps; step += 2) {
      const I first = load_bytes(upper.values + 8 * step);
      const I second = load_bytes(lower.values + 8 * step);
      rows[step] = first_halves(first, second);
      rows[step + 1] = second_halves(first, second);
    }
    const F row_scales = vcombine_f32(vdup_n_f32(upper.scale), vdup_n_f32(lower.scale));
    const F row_sums = vcombine_f32(vdup_n_f32(upper.sum), vdup_n_f32(lower.sum));
    // Near this float the bits count whole numbers. So a total that starts from its bits becomes a
    // float by an exact subtraction, which is faster than a conversion.
    const F origin = splat(0x1.8p23F);
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      I totals[2] = {I(origin), I(origin)};
      EF_UNROLL for (int step = 0; step < kSteps; ++step) {
        EF_UNROLL for (int i = 0; i < 2; ++i) {
          totals[i] = add_square(totals[i], rows[step], weights->columns[step][2 * v + i]);
        }
      }
      EF_UNROLL for (int i = 0; i < 2; ++i) {
        F whole = F(totals[i]) - origin;
        if (kHasZeroPoints) whole = fma(-weights->zero_points[2 * v + i], row_sums, whole);
        F& sum = i == 0 ? even[v] : odd[v];
        sum = fma(whole, weights->scales[2 * v + i] * row_scales, sum);
      }
    }
  }

  const GroupWeights* group_;
};

}  // namespace edgeflow::EF_ISA
