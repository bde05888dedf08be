// The loop that makes a row of bytes.
#pragma once

#include "simd/integer.h"

namespace edgeflow::EF_ISA {

// value(first element, lanes) gives whole numbers, which go to `out` in `range`, xor `flip`.
template <typename Value>
EF_INLINE void make_bytes(uint8_t* out, Index count, const Narrower& narrow, uint8_t flip,
                          const Value& value) {
  const I flips = bits_as<I>(Unsigned{} + flip * 0x01010101U);
  Index i = 0;
  for (; i + kBytes <= count; i += kBytes) {
    store_bytes(out + i, narrow(value(i, kWidth), value(i + kWidth, kWidth),
                                value(i + 2 * kWidth, kWidth), value(i + 3 * kWidth, kWidth)) ^
                             flips);
  }
  for (; i < count; i += kWidth) {
    const Index lanes = lesser(count - i, kWidth);
    const I x = value(i, lanes);
    store_quarters<0, 1>(out + i, narrow(x, x, x, x) ^ flips, lanes);
  }
}

// Rounds any float to a whole number that is as good for a byte. NaN gives 0.
EF_INLINE I nearest_step(F x, float low = -512, float high = 512) {
  return nearest(select(x == x, clamp(x, splat(low), splat(high)), zero()));
}

}  // namespace edgeflow::EF_ISA
