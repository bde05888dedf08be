// A loop of the integer product for a strip that is one vector wide. The plain loop would load a
// quad for each dot product, and wait on those loads. This one loads two quads of a row at once.
//
// The even lanes then hold the first quad and the odd lanes the second, so each row has two sums:
//
//   lane              0    1    2    3
//   quad              1st  2nd  1st  2nd
//   straight column   0    1    2    3
//   crossed column    1    0    3    2
//
// Swapping the neighbouring lanes of the crossed sum, and adding it, completes every column.
#pragma once

#include "kernels/integer/strip.h"

namespace edgeflow::EF_ISA {

template <typename Dot>
class PairedQuadLoop {
 public:
  static constexpr int kMostRows = Dot::rows_for(1);

  // A shallow product would not repay the second sums.
  static bool suits(const IntegerProduct& product) {
    constexpr Index kFewestQuads = 8;
    return product.quads >= kFewestQuads && product.rows >= kMostRows &&
           quads_lie_in_pairs(product);
  }

  template <int kRows>
  EF_INLINE void sum(const Strip& strip, Index row, Index /*tile*/, I (&totals)[kRows]) const {
    const IntegerProduct& product = strip.product;
    const uint8_t* rows[kRows];
    I straight_sums[kRows];
    I crossed_sums[kRows] = {};
    EF_UNROLL for (int r = 0; r < kRows; ++r) {
      rows[r] = strip.left_row(row + r);
      straight_sums[r] = strip.start(0);
    }
    WeightCursor<1> quad(strip);
    const int32_t* offset = product.quad_offsets;
    const int32_t* const end = offset + product.quads;
    do {
      const auto first = bits_as<LanePairs>(quad[0]);
      quad.advance();
      const auto second = bits_as<LanePairs>(quad[0]);
      quad.advance();
      const I straight = bits_as<I>((first & kEvenLane) | (second & ~kEvenLane));
      const I crossed = bits_as<I>(first >> 32 | second << 32);
      const Index at = *offset;
      EF_UNROLL for (int r = 0; r < kRows; ++r) {
        uint64_t two_quads = 0;
        std::memcpy(&two_quads, rows[r] + at, sizeof(two_quads));
        const I x = bits_as<I>(LanePairs{} + two_quads);
        straight_sums[r] = Dot::add(straight_sums[r], x, straight);
        crossed_sums[r] = Dot::add(crossed_sums[r], x, crossed);
      }
      offset += 2;
    } while (offset != end);
    EF_UNROLL for (int r = 0; r < kRows; ++r) {
      const auto crossed = bits_as<LanePairs>(crossed_sums[r]);
      totals[r] = wrapping_add(straight_sums[r], bits_as<I>(crossed >> 32 | crossed << 32));
    }
  }

 private:
  using LanePairs = typename VectorOf<uint64_t, sizeof(typename Dot::Sum) / sizeof(uint64_t)>::Type;
  static constexpr uint64_t kEvenLane = 0xFFFFFFFF;
};

}  // namespace edgeflow::EF_ISA
