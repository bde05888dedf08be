// Loops of the integer product for particular Arm cores. They give the sums of product.cc's
// DotLoop, which takes the last few rows of a strip.
#pragma once

#include "kernels/integer/strip.h"
#include "kernels/neon/in_order.h"
#include "simd/neon/matrices.h"

namespace edgeflow::EF_ISA {

constexpr int kArmTileRows = 6;
// One tile would not repay rearranging the weights.
constexpr Index kFewestI8mmRows = Index{2} * kArmTileRows;

EF_INLINE bool suits_i8mm(const IntegerProduct& product, Index rows) {
  return product.encoding == Encoding::kSigned && rows >= kFewestI8mmRows && has_i8mm();
}

// The strip's weights are copied to the product's scratch in the order that i8mm takes them.
template <int kVectors>
class I8mmLoop {
 public:
  EF_INLINE explicit I8mmLoop(const Strip& strip) {
    int8_t* to = strip.product.scratch;
    WeightCursor<kVectors> first(strip);
    for (Index left = strip.product.quads; left > 0; left -= 2) {
      WeightCursor<kVectors> second = first;
      second.advance();
      EF_UNROLL for (int v = 0; v < kVectors; ++v, to += 2 * kBytes) {
        I columns[2];
        pair_columns(first[v], second[v], columns);
        store_bytes(to, columns[0]);
        store_bytes(to + kBytes, columns[1]);
      }
      first = second;
      first.advance();
    }
  }

  template <int kRows>
  EF_INLINE void sum(const Strip& strip, Index row, Index /*tile*/,
                     I (&totals)[kRows * kVectors]) const {
    static_assert(kRows % 2 == 0);
    constexpr int kPairs = kRows / 2;
    const IntegerProduct& product = strip.product;
    const uint8_t* rows[2 * kPairs];
    EF_UNROLL for (int r = 0; r < 2 * kPairs; ++r) rows[r] = strip.left_row(row + r);
    I squares[kPairs][2 * kVectors];
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      const I start = strip.start(v);
      EF_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
        squares[pair][2 * v] = first_halves(start, start);
        squares[pair][2 * v + 1] = second_halves(start, start);
      }
    }

    const int8_t* weights = product.scratch;
    const int32_t* offset = product.quad_offsets;
    const int32_t* const end = offset + product.quads;
    do {
      I left[kPairs];
      EF_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
        left[pair] = load_halves(rows[2 * pair] + *offset, rows[2 * pair + 1] + *offset);
      }
      EF_UNROLL for (int i = 0; i < 2 * kVectors; ++i, weights += kBytes) {
        const I columns = load_bytes(weights);
        EF_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
          squares[pair][i] = add_square(squares[pair][i], left[pair], columns);
        }
      }
      offset += 2;
    } while (offset != end);

    EF_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        const I* both = squares[pair] + 2 * v;
        totals[2 * pair * kVectors + v] = first_halves(both[0], both[1]);
        totals[(2 * pair + 1) * kVectors + v] = second_halves(both[0], both[1]);
      }
    }
  }
};

// The tile's rows and `weights`, with its sums set to their starts.
template <int kRows>
EF_INLINE TileOperands<kRows> begin_tile(const Strip& strip, Index row, const int8_t* weights,
                                         Index weight_step, I (&sums)[kRows * 4]) {
  TileOperands<kRows> tile = {{}, reinterpret_cast<const char*>(weights), weight_step};
  EF_UNROLL for (int r = 0; r < kRows; ++r) {
    tile.rows[r] = reinterpret_cast<const char*>(strip.left_row(row + r));
    EF_UNROLL for (int v = 0; v < 4; ++v) sums[r * 4 + v] = strip.start(v);
  }
  return tile;
}

// Whole tiles of four vectors, with sdot in the order that suits a Cortex-A55.
class CortexA55Loop {
 public:
  template <int kRows>
  EF_INLINE void sum(const Strip& strip, Index row, Index /*tile*/, I (&totals)[kRows * 4]) const {
    const auto operands = begin_tile<kRows>(strip, row, strip.weights, strip.quad_step, totals);
    const int32_t* offsets = strip.product.quad_offsets;
    Index round = 0;
    CortexA55Rounds<kRows, I>(operands, totals).run(strip.product.quads / 2, [&]() EF_LAMBDA {
      return Index{offsets[2 * round++]};
    });
  }
};

// The same in int16s for a Cortex-A53, with its loads together as in run_cortex_a53_loop. A round
// is one quad, and the weights are those that DotLoop has widened.
class CortexA53Loop {
 public:
  template <int kRows>
  EF_INLINE void sum(const Strip& strip, Index row, Index /*tile*/, I (&totals)[kRows * 4]) const {
    constexpr Index kStepBytes = Index{4} * kBytes;
    const IntegerProduct& product = strip.product;
    auto operands = begin_tile<kRows>(strip, row, product.scratch, kStepBytes, totals);
    const int32_t* offset = product.quad_offsets;
    ordered::fence();
    for (Index quads = product.quads; quads != 0;) {
      I weights[4];
      I left[3];
      const Index at = ordered::forgotten(Index{*offset++});
      EF_UNROLL for (int v = 0; v < 4; ++v) weights[v] =
          ordered::load(operands.weights, v * kBytes);
      EF_UNROLL for (int pair = 0; pair < 3; ++pair) {
        left[pair] = ordered::load_low_half(operands.upper(pair), at);
      }
      EF_UNROLL for (int pair = 0; pair < 3; ++pair) {
        ordered::load_high_half(left[pair], operands.lower(pair) + at);
      }
      multiply<kRows, 0>(left, weights, totals);
      EF_UNROLL for (int v = 0; v < 4; ++v) {
        weights[v] = ordered::load(operands.weights, kStepBytes + v * kBytes);
      }
      ordered::advance(operands.weights, 2 * kStepBytes);
      ordered::count_down(quads);
      multiply<kRows, 1>(left, weights, totals);
    }
    ordered::fence();
  }

 private:
  // Every sum takes its first product before any takes its second, so that none waits.
  template <int kRows, int kStep>
  static EF_INLINE void multiply(const I (&left)[3], const I (&weights)[4], I (&sums)[kRows * 4]) {
    unrolled<2 * kRows * 4>([&](auto i) EF_LAMBDA {
      constexpr int kSecond = decltype(i)::value / (kRows * 4);
      constexpr int kSum = decltype(i)::value % (kRows * 4);
      constexpr int kRow = kSum / 4;
      ordered::add_shorts_times_lane<kSecond == 1, kRow % 2 * 4 + kStep * 2 + kSecond>(
          sums[kSum], weights[kSum % 4], left[kRow / 2]);
    });
  }
};

}  // namespace edgeflow::EF_ISA
