// Loops of the integer product for a processor that has no exact dot product of bytes, and must
// widen each product by another multiplication. Each gives exactly the plain sums, so the runtime
// is free to choose.
#pragma once

#include "kernels/integer/strip.h"

namespace edgeflow::EF_ISA {

constexpr bool kHasShortcuts = QuadDot::kSaturates && tuning::kSparesMultiplier;

enum class Shortcut : uint8_t { kNone, kShortSums, kNibbles };

constexpr int32_t kOnes = 0x01010101;

// For small weights. Each lane holds two sums of int16, which take a run of quads before they are
// widened. A sum of (x - 128) * weight fits if the sizes of its weights add up to at most 255. So
// each run goes on while that holds, and starts from -128 times its weights.
template <typename Dot, int kVectors>
class ShortSumLoop {
 public:
  static constexpr int kMostRows = 6;

  struct Run {
    I starts[kVectors];
    const int32_t* end;  // among the quads' offsets
  };

  EF_INLINE explicit ShortSumLoop(const Strip& strip)
      : runs_(reinterpret_cast<Run*>(strip.product.scratch)), end_(runs_) {
    const IntegerProduct& product = strip.product;
    const I ones = splat_int(kOnes);
    const I halves = splat_int(static_cast<int32_t>(0x80808080));  // bytes of 128
    I sizes[kVectors] = {};
    I shifts[kVectors] = {};
    EF_UNROLL for (int v = 0; v < kVectors; ++v) starts_[v] = strip.start(v);
    const auto end_run = [&](Index quad) EF_LAMBDA {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        end_->starts[v] = Dot::negate_shorts(shifts[v]);
        starts_[v] = wrapping_add(starts_[v], nibble_total(shifts[v]));
        shifts[v] = I{};
      }
      (end_++)->end = product.quad_offsets + quad;
    };
    WeightCursor<kVectors> quad(strip);
    for (Index q = 0; q < product.quads; ++q, quad.advance()) {
      I own[kVectors];
      I all = {};
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        own[v] = Dot::add_shorts(I{}, Dot::byte_sizes(quad[v]), ones);
        sizes[v] += own[v];
        all |= sizes[v];
      }
      if (Dot::exceeds_a_byte(all) && q > 0) {
        end_run(q);
        EF_UNROLL for (int v = 0; v < kVectors; ++v) sizes[v] = own[v];
      }
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        shifts[v] = Dot::add_shorts(shifts[v], halves, quad[v]);
      }
    }
    end_run(product.quads);
    has_long_runs_ = 2 * (end_ - runs_) <= product.quads;
  }

  // Widening costs as much as one quad does.
  EF_INLINE bool has_long_runs() const { return has_long_runs_; }

  template <int kRows>
  EF_INLINE void sum(const Strip& strip, Index row, Index tile,
                     I (&totals)[kRows * kVectors]) const {
    constexpr int kCount = kRows * kVectors;
    const uint8_t* rows[kRows];
    EF_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = strip.left_row(row + r);
    // The registers are full of short sums.
    volatile I wide[kCount];
    EF_UNROLL for (int i = 0; i < kCount; ++i) wide[i] = starts_[i % kVectors];
    WeightCursor<kVectors> quad(strip);
    const Index ahead = quad.distance_for(tile);
    const int32_t* offset = strip.product.quad_offsets;
    for (const Run* run = runs_; run != end_; ++run) {
      I sums[kCount];
      EF_UNROLL for (int i = 0; i < kCount; ++i) sums[i] = run->starts[i % kVectors];
      do {
        const Index at = *offset;
        quad.fetch(ahead);
        I weights[kVectors];
        EF_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = quad[v];
        EF_UNROLL for (int r = 0; r < kRows; ++r) {
          const I x = splat_word(rows[r] + at);
          EF_UNROLL for (int v = 0; v < kVectors; ++v) {
            sums[r * kVectors + v] = Dot::add_shorts(sums[r * kVectors + v], x, weights[v]);
          }
        }
        quad.advance();
      } while (++offset != run->end);
      EF_UNROLL for (int i = 0; i < kCount; ++i) wide[i] =
          wrapping_add(wide[i], nibble_total(sums[i]));
    }
    EF_UNROLL for (int i = 0; i < kCount; ++i) totals[i] = wide[i];
  }

 private:
  I starts_[kVectors];
  Run* runs_;
  Run* end_;
  bool has_long_runs_;
};

// The bytes of a quad of int16 activations.
constexpr Index kWideQuad = 8;

// For a lone row, which would not repay widening the weights. Its activations are split into their
// low and high four bits instead, whose products with bytes cannot saturate.
template <int kVectors>
class NibbleLoop {
 public:
  static constexpr int kMostRows = 1;

  template <int kRows>
  EF_INLINE void sum(const Strip& strip, Index /*row*/, Index /*tile*/,
                     I (&totals)[kVectors]) const {
    constexpr Index kMostAdditions = 8;
    const int8_t* nibbles = strip.product.scratch;
    WeightCursor<kVectors> quad(strip);
    EF_UNROLL for (int v = 0; v < kVectors; ++v) totals[v] = strip.start(v);
    const auto add_quads = [&](Index count) EF_LAMBDA {
      I low[kVectors] = {};
      I high[kVectors] = {};
      EF_UNROLL for (Index q = 0; q < count; ++q, nibbles += kWideQuad, quad.advance()) {
        EF_UNROLL for (int v = 0; v < kVectors; ++v) {
          low[v] = add_nibbles(low[v], splat_word(nibbles), quad[v]);
          high[v] = add_nibbles(high[v], splat_word(nibbles + 4), quad[v]);
        }
      }
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        totals[v] = wrapping_add(totals[v], nibble_total(low[v]) + 16 * nibble_total(high[v]));
      }
    };
    Index left = strip.product.quads;
    for (; left >= kMostAdditions; left -= kMostAdditions) add_quads(kMostAdditions);
    for (; left > 0; --left) add_quads(1);
  }
};

// Writes each quad of the lone row to the scratch, as four low nibbles and then four high ones.
inline void split_into_nibbles(const IntegerProduct& product) {
  for (Index q = 0; q < product.quads; ++q) {
    uint64_t wide = 0;
    std::memcpy(&wide, product.left + product.row_offsets[0] + product.quad_offsets[q], kWideQuad);
    wide |= wide >> 8;
    const auto bytes = static_cast<uint32_t>((wide & 0xFFFF) | (wide >> 32 << 16));
    const uint32_t nibbles[] = {bytes & 0x0F0F0F0F, bytes >> 4 & 0x0F0F0F0F};
    std::memcpy(product.scratch + q * kWideQuad, nibbles, kWideQuad);
  }
}

// Chooses a loop, and does the work on the rows that all the strips share.
template <typename Dot>
Shortcut prepare_shortcut([[maybe_unused]] const IntegerProduct& product) {
  if constexpr (kHasShortcuts && Dot::kDepth == 4) {
    if (product.rows >= 64 && product.quads >= 8) return Shortcut::kShortSums;
  } else if constexpr (kHasShortcuts) {
    if (product.rows == 1) {
      split_into_nibbles(product);
      return Shortcut::kNibbles;
    }
  }
  return Shortcut::kNone;
}

EF_INLINE Index shortcut_scratch_bytes(const IntegerProduct& product) {
  if (!kHasShortcuts) return 0;
  if (product.encoding == Encoding::kWide) return product.quads * kWideQuad;
  return product.quads * Index{sizeof(ShortSumLoop<QuadDot, QuadDot::kMostVectors>::Run)};
}

}  // namespace edgeflow::EF_ISA
