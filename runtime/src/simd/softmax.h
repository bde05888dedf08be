// The two passes of a softmax along a row.
#pragma once

#include "simd/lanes.h"
#include "simd/math.h"

namespace edgeflow::EF_ISA {

// The row's largest element, found in any order. A NaN may be missed here, but it still turns the
// row's sum into NaN.
template <typename Term>
EF_INLINE float largest(Index length, const Term& term) {
  constexpr int kChains = 4;
  F best[kChains];
  for (F& chain : best) chain = splat(-kInfinity);
  Index i = 0;
  for (; i + Index{kChains} * kWidth <= length; i += Index{kChains} * kWidth) {
    EF_UNROLL for (int c = 0; c < kChains; ++c) best[c] =
        at_least(best[c], term(i + c * kWidth, AllLanes{}));
  }
  for (; i < length; i += kWidth) {
    const Index left = lesser(length - i, kWidth);
    best[0] = at_least(best[0], keep_first(term(i, FirstLanes{left}), left, -kInfinity));
  }
  const F all = at_least(at_least(best[0], best[1]), at_least(best[2], best[3]));
  return fold_halves<kWidth>(all, [](auto a, auto b) EF_LAMBDA { return a > b ? a : b; });
}

EF_INLINE float largest_of(const float* row, Index length) {
  return largest(length, [=](Index i, auto lanes) EF_LAMBDA { return lanes.load(row + i); });
}

// Stores and sums exp((x - peak) * scale), for a scale above 0. The product's rounding matters only
// where the power is negligible, so this takes fewer steps than `exp`.
EF_INLINE float exponentiate(const float* from, float* to, Index length, float peak, float scale) {
  const F factor = splat(scale * kLog2OfE);
  const F lowest = splat(-127 / (scale * kLog2OfE));  // for which power_of_two gives 0
  return reduce_row(length, Sum{}, [=](Index i, auto lanes) EF_LAMBDA {
    const F below = at_least(lanes.load(from + i) - peak, lowest);
    const F rounded = fma(below, factor, splat(kRounder));
    const F power =
        small_power_of_two(fma(below, factor, kRounder - rounded)) * power_of_two(rounded);
    lanes.store(to + i, power);
    return power;
  });
}

}  // namespace edgeflow::EF_ISA
