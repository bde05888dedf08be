// The definition of what integer.h needs from an instruction set, lane by lane.
#pragma once

namespace edgeflow::EF_ISA {

template <typename T>
EF_INLINE I widened_lanes(const T* from) {
  int32_t lanes[kWidth];
  for (int i = 0; i < kWidth; ++i) lanes[i] = from[i];  // NOLINT(bugprone-signed-char-misuse)
  return load_bytes(lanes);
}

// One element for each lane.
EF_INLINE I load_unsigned(const uint8_t* from) { return widened_lanes(from); }
EF_INLINE I load_signed(const int8_t* from) { return widened_lanes(from); }
EF_INLINE F load_float16(const uint16_t* from) {
  const I bits = widened_lanes(from);
  const I size = bits & 0x7FFF;
  const I normal = (size << 13) + (size >= 0x7C00 ? splat_int(224 << 23) : splat_int(112 << 23));
  const F value = size >= 0x400 ? bits_as<F>(normal) : to_float(size) * 0x1p-24F;
  return bits >= 0x8000 ? -value : value;
}

// Rounds to even. It is given only numbers that fit.
EF_INLINE I nearest(F x) {
  if constexpr (kWidth > 1) return to_int(round_even(x));
  // Many processors have no such instruction. Adding 2^23 leaves no bit for a fraction.
  const F shift = absolute(x) < 0x1p23F ? with_sign_of(splat(0x1p23F), x) : zero();
  return to_int(x + shift - shift);
}

// Gives the lanes of four vectors, in order, as bytes in a ByteRange.
class Narrower {
 public:
  EF_INLINE explicit Narrower(ByteRange range) : range_(range) {}

  EF_INLINE I operator()(I a, I b, I c, I d) const {
    const I vectors[] = {a, b, c, d};
    int32_t lanes[kBytes];
    std::memcpy(lanes, vectors, sizeof(lanes));
    const int shift = range_.zero_point;
    uint8_t bytes[kBytes];
    EF_UNROLL for (int i = 0; i < kBytes; ++i) {
      bytes[i] =
          static_cast<uint8_t>(clamped(lanes[i], range_.low - shift, range_.high - shift) + shift);
    }
    return load_bytes(bytes);
  }
  EF_INLINE I from_quads(I a, I b, I c, I d) const { return (*this)(a, b, c, d); }

 private:
  ByteRange range_;
};

// Each byte's entry in a table of 256.
EF_INLINE I look_up_bytes(I x, const uint8_t* table) {
  uint8_t bytes[kBytes];
  store_bytes(bytes, x);
  for (uint8_t& byte : bytes) byte = table[byte];
  return load_bytes(bytes);
}

// A way to multiply activations by weights. Each lane of `left` and `right` holds kDepth of them,
// and `add` adds their products to that lane of a sum. A product's tile has up to kMostVectors
// (1, 2 or 4) sums in each of rows_for(vectors) rows. An instruction set has QuadDot, or PairDot,
// or both; PairDot is used where QuadDot is not available, or would saturate.
//
// QuadDot reads the weights as the file has them: four signed bytes.
struct QuadDot {
  using Sum = I;
  static constexpr int kDepth = 4;
  // Activations are unsigned bytes, or with a shift of 128 are made signed by taking that off.
  static constexpr int kShift = 0;
  // It is exact only where neighbouring weights sum to at most 128 in size.
  static constexpr bool kSaturates = false;
  // Every processor of this instruction set has it. If not, `available` asks this one.
  static constexpr bool kAlwaysAvailable = true;
  // It is so fast that depthwise convolution gains by interleaving its taps.
  static constexpr bool kSuitsDepthwise = false;
  // A tile lies within one panel, unless each of its vectors is a whole panel.
  static constexpr int kMostVectors = 4 * kWidth <= kPanelWidth ? 4 : 2;
  static constexpr int rows_for(int /*vectors*/) { return 2; }
  static EF_INLINE bool available() { return true; }

  // For kSuitsDepthwise. Each lane of `quads` gets the four rows' bytes at one place. The places
  // may be in any fixed order: `spread` puts floats into it, and Narrower::from_quads undoes it.
  static EF_INLINE void interleave(const I (&rows)[4], I (&quads)[4]) {
    uint8_t bytes[4][kBytes];
    uint8_t mixed[kBytes][4];
    std::memcpy(bytes, rows, sizeof(bytes));
    for (int i = 0; i < 4 * kBytes; ++i) mixed[i / 4][i % 4] = bytes[i % 4][i / 4];
    std::memcpy(quads, mixed, sizeof(mixed));
  }
  static EF_INLINE void spread(F (& /*floats*/)[4]) {}

  static EF_INLINE Sum start(I x) { return x; }
  static EF_INLINE I total(Sum sum) { return sum; }
  static EF_INLINE Sum add(Sum sum, I left, I right) {
    I products = {};
    EF_UNROLL for (int bit = 0; bit < 32; bit += 8) {
      products += (left >> bit & 0xFF) * signed_field(right, bit, 8);
    }
    return wrapping_add(sum, products);
  }
};

// PairDot has kDepth 2, both sides in int16, and kShift 0. Its `widen(quads, first, second)` makes
// a lane's first two weights and its last two, and `widen_bytes` likewise the two halves of a
// vector of activations. See avx2/integers.h. Where one of the two ways is missing, its name stands
// for the other.
using PairDot = QuadDot;

// As QuadDot::add, of weights from 0 to 15 and signed activations. A partial sum starts as 0 and is
// added to eight times, so it may be held in int16s; `nibble_total` then gives its lanes.
EF_INLINE I add_nibbles(I partial, I nibbles, I activations) {
  return QuadDot::add(partial, nibbles, activations);
}
EF_INLINE I nibble_total(I partial) { return partial; }

}  // namespace edgeflow::EF_ISA

#include "simd/integer_unmasked.h"
