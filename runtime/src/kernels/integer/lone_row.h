// A loop of the integer product for one row of a narrow strip. The plain loop would have so few
// sums that each dot product waits for the one before. This one deals the quads to several sets of
// sums, which changes no result, since the sums are exact.
#pragma once

#include "kernels/integer/strip.h"

namespace edgeflow::EF_ISA {

template <typename Dot, int kVectors>
class LoneRowLoop {
 public:
  template <int kRows>
  EF_INLINE void sum(const Strip& strip, Index row, Index /*tile*/, I (&totals)[kVectors]) const {
    static_assert(kRows == 1);
    using tuning::kChains;
    const uint8_t* const left = strip.left_row(row);
    const int32_t* offset = strip.product.quad_offsets;
    WeightCursor<kVectors> quad(strip);
    typename Dot::Sum sums[kChains][kVectors] = {};
    const auto add_quad = [&](int chain) EF_LAMBDA {
      const RepeatedWord x = splat_word(left + *offset++);
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[chain][v] = Dot::add(sums[chain][v], x, quad[v]);
      }
      quad.advance();
    };
    Index remaining = strip.product.quads;
    for (; remaining >= kChains; remaining -= kChains) {
      EF_UNROLL for (int chain = 0; chain < kChains; ++chain) add_quad(chain);
    }
    for (; remaining > 0; --remaining) add_quad(0);
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      totals[v] = strip.start(v);
      EF_UNROLL for (int chain = 0; chain < kChains; ++chain) {
        totals[v] = wrapping_add(totals[v], Dot::total(sums[chain][v]));
      }
    }
  }
};

}  // namespace edgeflow::EF_ISA
