// The integer product's loop over pairs of int16, in the shape that WebAssembly engines compile
// best.
//
// A step of a whole quad is reordered on the way to machine code, and then its tile no longer fits
// the registers. So this takes one pair at a step, along runs of quads that follow each other.
#pragma once

#include "kernels/integer/strip.h"

namespace edgeflow::EF_ISA {

template <int kVectors>
class PairRunLoop {
 public:
  static constexpr int kMostRows = PairDot::rows_for(kVectors);

  EF_INLINE explicit PairRunLoop(const Strip& strip) : run_quads_(quads_in_a_run(strip.product)) {
    widen_weights<PairDot, kVectors>(strip);
  }

  template <int kRows>
  EF_INLINE void sum(const Strip& strip, Index row, Index /*tile*/,
                     I (&totals)[kRows * kVectors]) const {
    const IntegerProduct& product = strip.product;
    EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) totals[i] = strip.start(i % kVectors);
    const int8_t* wide = product.scratch;
    Index quad = 0;
    do {
      const uint8_t* rows[kRows];
      EF_UNROLL for (int r = 0; r < kRows; ++r) {
        rows[r] = strip.left_row(row + r) + product.quad_offsets[quad];
      }
      const int8_t* const end = wide + run_quads_ * 2 * kVectors * kBytes;
#pragma nounroll
      do {
        I weights[kVectors];
        EF_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = load_bytes(wide + v * kBytes);
        wide += kVectors * kBytes;
        EF_UNROLL for (int r = 0; r < kRows; ++r) {
          const I pair = splat_word(rows[r]);
          rows[r] += kPairBytes;
          EF_UNROLL for (int v = 0; v < kVectors; ++v) {
            totals[r * kVectors + v] = PairDot::add(totals[r * kVectors + v], pair, weights[v]);
          }
        }
      } while (wide != end);
      quad += run_quads_;
    } while (quad < product.quads);
  }

 private:
  static constexpr Index kPairBytes = 4;

  // The length of the first run if all the runs have it, and else 1.
  static Index quads_in_a_run(const IntegerProduct& product) {
    const int32_t* offsets = product.quad_offsets;
    const auto follows = [&](Index q) { return offsets[q] == offsets[q - 1] + 2 * kPairBytes; };
    Index run = 1;
    while (run < product.quads && follows(run)) ++run;
    if (product.quads % run != 0) return 1;
    for (Index first = run; first < product.quads; first += run) {
      for (Index q = first + 1; q < first + run; ++q) {
        if (!follows(q)) return 1;
      }
    }
    return run;
  }

  Index run_quads_;
};

}  // namespace edgeflow::EF_ISA
