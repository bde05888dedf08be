// Gives the bytes of nearest((to_float(sum) + bias) * scale) without the two conversions, which a
// Cortex-A76 runs at a quarter of the rate of an addition.
//
// The floats from 2^23 to 2^24 are exactly the whole numbers there, and their bits count up by one.
// So an integer sum that starts from the bits of such a float, the origin, is itself the float
// `origin + sum`. And adding such a float to a small number rounds it, into the low bits.
#pragma once

#include "simd/neon/ordered.h"

namespace edgeflow::EF_ISA {

// bias - origin has too many bits for one float, but it can be the exact product of two: this one,
// and a factor. One fused multiply-add then takes off the origin and adds the bias, and it rounds
// just as to_float(sum) + bias does.
constexpr float kOriginMultiplier = 1 + 0x1p-22F;

struct Origin {
  I bits;
  F factor;
};

// With a whole number n, the factor -n gives the product -(n + n / 2^22). The low 22 bits of n give
// that the bias's fraction, and its high bits put the origin 2^21 or more inside its range.
EF_INLINE Origin origin_for(F bias) {
  constexpr int32_t kBitsOfTwoToThe23 = 0x4B000000;
  const F whole = ceil(bias);
  const I low = to_int((whole - bias) * 0x1p22F);
  const I high = low < (1 << 21) ? splat_int(3) : splat_int(2);
  const I n = (high << 22) + low;
  const I origin = n + high + to_int(whole);
  return {origin - (1 << 23) + kBitsOfTwoToThe23, -to_float(n)};
}

// Whether the bias's fraction fits those 22 bits, `origin + sum` stays in its range, and the result
// fits an int16 with its zero point. No sum is larger in size than `largest_sum`.
EF_INLINE bool rounds_quickly(F bias, F scale, I largest_sum) {
  const F largest = to_float(largest_sum) + absolute(bias);
  const F steps = bias * 0x1p22F;
  const I allowed =
      (round_even(steps) == steps) & (largest < 0x1p20F) & (largest * absolute(scale) < 32000.0F);
  return vminvq_u32(uint32x4_t(allowed)) != 0;
}

// An even zero point is added in the rounding itself, since it leaves ties going to even.
EF_INLINE bool is_plain(ByteRange range) {
  return range.zero_point % 2 == 0 && range.low == 0 && range.high == UINT8_MAX;
}

// Rounds floats into a ByteRange. kPlain says that it is_plain, which saves some steps.
template <bool kPlain>
class QuickNarrower {
 public:
  EF_INLINE explicit QuickNarrower(ByteRange range)
      : rounder_(I(splat(0x1.8p23F + static_cast<float>(range.zero_point & ~1)))),
        odd_part_(I(vdupq_n_s16(static_cast<int16_t>(range.zero_point & 1)))),
        low_(I(vdupq_n_u8(range.low))),
        high_(I(vdupq_n_u8(range.high))) {}

  // Eight vectors of floats give two of bytes. Each step is done for all before the next, so that
  // none waits for the one before it.
  EF_INLINE void operator()(I (&floats)[8], I (&bytes)[2]) const {
    EF_UNROLL for (int i = 0; i < 8; ++i) floats[i] = ordered::add_floats(floats[i], rounder_);
    I shorts[4];
    EF_UNROLL for (Index i = 0; i < 4; ++i) {
      shorts[i] = ordered::even_shorts(floats[2 * i], floats[2 * i + 1]);
    }
    if constexpr (!kPlain) {
      EF_UNROLL for (I& x : shorts) x = ordered::add_shorts(x, odd_part_);
    }
    bytes[0] = ordered::saturate_to_low_half(shorts[0]);
    bytes[1] = ordered::saturate_to_low_half(shorts[2]);
    ordered::saturate_to_high_half(bytes[0], shorts[1]);
    ordered::saturate_to_high_half(bytes[1], shorts[3]);
    if constexpr (!kPlain) {
      EF_UNROLL for (I& x : bytes) x = ordered::greater_bytes(x, low_);
      EF_UNROLL for (I& x : bytes) x = ordered::lesser_bytes(x, high_);
    }
  }

 private:
  I rounder_;
  I odd_part_;
  I low_;
  I high_;
};

}  // namespace edgeflow::EF_ISA
