// The inner loops for the DSP instructions, which treat a register as two int16s. SXTB16 and UXTB16
// widen a word's even bytes to such a pair, or with a rotation its odd bytes. SMLAD multiplies two
// pairs and adds both products to a sum.
#pragma once

#include "kernels/cortex_m/scalars.h"

namespace edgeflow::cortex_m {

// Sums become results one at a time, so these vectors have one lane.
constexpr int kLanes = 1;
using Ints = int32_t;
using Floats = float;

EF_INLINE Ints clamp_ints(Ints x, int32_t low, int32_t high) { return clamped(x, low, high); }

using Rounder = ScalarRounder;

// Moves a vector from and to memory, with one element for each lane.
struct WholeVector {
  static EF_INLINE Ints load(const uint8_t* from) { return *from; }
  static EF_INLINE Ints load(const int32_t* from) { return *from; }
  static EF_INLINE Floats load(const float* from) { return *from; }
  static EF_INLINE void store(uint8_t* to, uint8_t rounded) { *to = rounded; }
};
// The first `count` lanes, at least one.
struct PartialVector : WholeVector {
  EF_INLINE explicit PartialVector(Index /*count*/) {}
};

// As many bytes as one instruction compares.
using PackedBytes = uint32_t;

// These move the first `count` of them.
EF_INLINE PackedBytes load_packed(const uint8_t* from, Index count) {
  if (count == sizeof(PackedBytes)) return load_word(from);
  PackedBytes bytes = 0;
  while (count--) bytes = bytes << 8 | from[count];
  return bytes;
}
EF_INLINE void store_packed(uint8_t* to, PackedBytes bytes, Index count) {
  if (count == sizeof(PackedBytes)) return store_bytes(to, static_cast<int32_t>(bytes));
  for (; count > 0; --count, bytes >>= 8) *to++ = static_cast<uint8_t>(bytes);
}
EF_INLINE PackedBytes repeat_byte(uint8_t byte) { return byte * 0x01010101U; }
EF_INLINE PackedBytes larger_bytes(PackedBytes a, PackedBytes b) {
  // The subtraction sets a flag for each byte, by which the selection picks.
  __usub8(a, b);
  return __sel(a, b);
}

// GCC does not fold a rotation into the intrinsic.
EF_INLINE uint32_t odd_unsigned(uint32_t bytes) {
  uint32_t pair;
  asm("uxtb16 %0, %1, ror #8" : "=r"(pair) : "r"(bytes));
  return pair;
}

// kRows rows of a product's left operand, from `row` on. `multiply` gives their sums with a panel.
// There is a class for kTileRows rows, and one for a single row.
template <int kRows>
class Rows;
constexpr int kTileRows = 2;

// Two rows are widened once, into the product's scratch, and multiplied by two columns at a time.
template <>
class Rows<2> {
 public:
  EF_INLINE Rows(const IntegerProduct& product, Index row)
      : pairs_(reinterpret_cast<uint32_t*>(product.scratch)), quads_(product.quads) {
    const uint8_t* upper = product.left + product.row_offsets[row];
    const uint8_t* lower = product.left + product.row_offsets[row + 1];
    const int32_t* offset = product.quad_offsets;
    for (uint32_t *to = pairs_, *end = to + 4 * quads_; to != end; to += 4, ++offset) {
      const uint32_t upper_quad = load_word(upper + *offset);
      const uint32_t lower_quad = load_word(lower + *offset);
      to[0] = __uxtb16(upper_quad);
      to[1] = odd_unsigned(upper_quad);
      to[2] = __uxtb16(lower_quad);
      to[3] = odd_unsigned(lower_quad);
    }
  }

  EF_INLINE void multiply(const Panel& panel, int32_t (&sums)[2][kPanelWidth]) const {
    for (Index column = 0; column < panel.columns; column += 2) {
      multiply_tile(panel.weights + 4 * column, panel.quad_step, &sums[0][column]);
    }
  }

 private:
  // The loop takes all 14 registers, so it is a function of its own, and in assembly.
  [[gnu::noinline]] void multiply_tile(const int8_t* weights, Index quad_step,
                                       int32_t* sums) const {
    int32_t upper_a = 0, upper_b = 0, lower_a = 0, lower_b = 0;
    uint32_t a_even, a_odd, b_even, b_odd, x_even, x_odd;
    const uint32_t* pairs = pairs_;
    Index quads = quads_;
    // A turn of the loop takes two quads. With an odd number, the first turn starts in the middle.
    asm("   .macro quad\n"
        "   ldrd %[a_odd], %[b_odd], [%[weights]]\n"
        "   ldrd %[x_even], %[x_odd], [%[pairs]], #8\n"
        "   add %[weights], %[quad_step]\n"
        "   sxtb16 %[a_even], %[a_odd]\n"
        "   sxtb16 %[b_even], %[b_odd]\n"
        "   sxtb16 %[a_odd], %[a_odd], ror #8\n"
        "   sxtb16 %[b_odd], %[b_odd], ror #8\n"
        "   smlad %[upper_a], %[x_even], %[a_even], %[upper_a]\n"
        "   smlad %[upper_b], %[x_even], %[b_even], %[upper_b]\n"
        "   smlad %[upper_a], %[x_odd], %[a_odd], %[upper_a]\n"
        "   smlad %[upper_b], %[x_odd], %[b_odd], %[upper_b]\n"
        "   ldrd %[x_even], %[x_odd], [%[pairs]], #8\n"
        "   smlad %[lower_a], %[x_even], %[a_even], %[lower_a]\n"
        "   smlad %[lower_b], %[x_even], %[b_even], %[lower_b]\n"
        "   smlad %[lower_a], %[x_odd], %[a_odd], %[lower_a]\n"
        "   smlad %[lower_b], %[x_odd], %[b_odd], %[lower_b]\n"
        "   .endm\n"
        "   tst %[quads], #1\n"
        "   bne 2f\n"
        "1: quad\n"
        "2: quad\n"
        "   subs %[quads], #2\n"
        "   bgt 1b\n"
        "   .purgem quad\n"
        : [upper_a] "+r"(upper_a), [upper_b] "+r"(upper_b), [lower_a] "+r"(lower_a),
          [lower_b] "+r"(lower_b), [weights] "+r"(weights), [pairs] "+r"(pairs),
          [quads] "+r"(quads), [a_even] "=&r"(a_even), [a_odd] "=&r"(a_odd), [b_even] "=&r"(b_even),
          [b_odd] "=&r"(b_odd), [x_even] "=&r"(x_even), [x_odd] "=&r"(x_odd)
        : [quad_step] "r"(quad_step)
        : "cc", "memory");
    sums[0] = upper_a;
    sums[1] = upper_b;
    sums[kPanelWidth] = lower_a;
    sums[kPanelWidth + 1] = lower_b;
  }

  // For each quad: the upper row's even and odd pair, and then the lower row's.
  uint32_t* pairs_;
  Index quads_;
};

// One row, as in a dense layer, is read where it lies, and multiplied by four columns at a time.
template <>
class Rows<1> {
 public:
  EF_INLINE Rows(const IntegerProduct& product, Index row)
      : row_(product.left + product.row_offsets[row]),
        offsets_(product.quad_offsets),
        quads_(product.quads) {}

  EF_INLINE void multiply(const Panel& panel, int32_t (&sums)[1][kPanelWidth]) const {
    for (Index column = 0; column < panel.columns; column += 4) {
      multiply_tile(panel.weights + 4 * column, panel.quad_step, &sums[0][column]);
    }
  }

 private:
  static EF_INLINE void add_two_columns(const int8_t& weights, uint32_t x_even, uint32_t x_odd,
                                        int32_t& sum_a, int32_t& sum_b) {
    uint32_t a, b, pair;
    asm("ldrd %[a], %[b], %[weights]\n"
        "sxtb16 %[pair], %[a]\n"
        "sxtb16 %[a], %[a], ror #8\n"
        "smlad %[sum_a], %[x_even], %[pair], %[sum_a]\n"
        "smlad %[sum_a], %[x_odd], %[a], %[sum_a]\n"
        "sxtb16 %[pair], %[b]\n"
        "sxtb16 %[b], %[b], ror #8\n"
        "smlad %[sum_b], %[x_even], %[pair], %[sum_b]\n"
        "smlad %[sum_b], %[x_odd], %[b], %[sum_b]\n"
        : [sum_a] "+r"(sum_a), [sum_b] "+r"(sum_b), [a] "=&r"(a), [b] "=&r"(b), [pair] "=&r"(pair)
        : [weights] "m"(reinterpret_cast<const uint64_t&>(weights)), [x_even] "r"(x_even),
          [x_odd] "r"(x_odd));
  }

  [[gnu::noinline]] void multiply_tile(const int8_t* weights, Index quad_step,
                                       int32_t* sums) const {
    int32_t totals[4] = {};
    const uint8_t* row = row_;
    for (const int32_t *offset = offsets_, *end = offset + quads_; offset != end; ++offset) {
      const uint32_t quad = load_word(row + *offset);
      const uint32_t even = __uxtb16(quad);
      const uint32_t odd = odd_unsigned(quad);
      add_two_columns(weights[0], even, odd, totals[0], totals[1]);
      add_two_columns(weights[8], even, odd, totals[2], totals[3]);
      weights += quad_step;
    }
    EF_UNROLL for (int i = 0; i < 4; ++i) sums[i] = totals[i];
  }

  const uint8_t* row_;
  const int32_t* offsets_;
  Index quads_;
};

// The weights of kChannelsAtOnce channels of a depthwise convolution. `sum` gives the sums of
// kWindows windows whose corners are `step` apart, with the input's zero point taken out.
//
// SMLAD adds two products of one channel, so the taps are taken in pairs.
class TapTable {
 public:
  static constexpr int kWindows = 1;

  EF_INLINE TapTable(const IntegerDepthwise& depthwise, Index channel)
      : end_(pairs_ + divide_up(depthwise.window.taps(), 2)) {
    const int8_t* zero_points = depthwise.weight_zero_points;
    int32_t shifts[kChannelsAtOnce];
    int32_t totals[kChannelsAtOnce] = {};
    EF_UNROLL for (int c = 0; c < kChannelsAtOnce; ++c) {
      shifts[c] = zero_points ? zero_points[channel + c] : 0;
    }
    // An odd tap is paired with weights of 0.
    TapPair& last = pairs_[end_ - pairs_ - 1];
    last.offsets[1] = 0;
    EF_UNROLL for (auto& weights : last.weights) weights[1] = 0;
    each_tap(depthwise, channel, [&](size_t tap, Index offset, const int8_t* weights) EF_LAMBDA {
      TapPair& pair = pairs_[tap / 2];
      pair.offsets[tap % 2] = offset;
      EF_UNROLL for (int c = 0; c < kChannelsAtOnce; ++c) {
        const int32_t weight = weights[c] - shifts[c];
        pair.weights[c][tap % 2] = static_cast<int16_t>(weight);
        totals[c] += weight;
      }
    });
    EF_UNROLL for (int c = 0; c < kChannelsAtOnce; ++c) {
      starts_[c] = -totals[c] * depthwise.zero_point;
    }
  }

  EF_INLINE void sum(const uint8_t* corner, Index /*step*/,
                     Ints (&sums)[kWindows][kChannelsAtOnce]) const {
    int32_t (&totals)[kChannelsAtOnce] = sums[0];
    EF_UNROLL for (int c = 0; c < kChannelsAtOnce; ++c) totals[c] = starts_[c];
    const TapPair* pair = pairs_;
    do {
      const uint32_t first = load_word(corner + pair->offsets[0]);
      const uint32_t second = load_word(corner + pair->offsets[1]);
      // Channels 0 and 1 of both taps, and channels 2 and 3.
      uint32_t low, high;
      asm("pkhbt %0, %1, %2, lsl #16" : "=r"(low) : "r"(first), "r"(second));
      asm("pkhtb %0, %1, %2, asr #16" : "=r"(high) : "r"(second), "r"(first));
      totals[0] = __smlad(__uxtb16(low), load_bytes(pair->weights[0]), totals[0]);
      totals[1] = __smlad(odd_unsigned(low), load_bytes(pair->weights[1]), totals[1]);
      totals[2] = __smlad(__uxtb16(high), load_bytes(pair->weights[2]), totals[2]);
      totals[3] = __smlad(odd_unsigned(high), load_bytes(pair->weights[3]), totals[3]);
    } while (++pair != end_);
  }

 private:
  struct TapPair {
    Index offsets[2];
    int16_t weights[kChannelsAtOnce][2];
  };

  TapPair pairs_[divide_up(kMostTabledTaps, 2)];
  const TapPair* end_;
  int32_t starts_[kChannelsAtOnce];
};

}  // namespace edgeflow::cortex_m
