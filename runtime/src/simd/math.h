// Elementary functions in float32, from multiply-adds alone, so that every device agrees.
// The polynomials are weighted minimax fits; each comment gives its range and error.
#pragma once

#include <initializer_list>

#include "simd/simd.h"

namespace edgeflow::EF_ISA {

// Coefficients from the highest power down.
template <typename... Rest>
EF_INLINE F polynomial(F x, float highest, Rest... rest) {
  F sum = splat(highest);
  ((sum = fma(sum, x, splat(rest))), ...);
  return sum;
}

constexpr float kLog2OfE = 1.44269504F;
constexpr float kLn2High = 0.693359375F;
constexpr float kLn2Low = -2.12194440e-4F;
// Adding this rounds a small number to a whole n, and leaves n + 127 in the lowest bits.
constexpr float kRounder = 12582912.0F + 127;
// Below this exp gives 0 rather than a denormal, which would slow down all that follows.
constexpr float kLeastExponent = -87.33F;

// 2^n, from n + kRounder.
EF_INLINE F power_of_two(F rounded) { return bits_as<F>((bits_as<I>(rounded) & 255) << 23); }

// 2^r for |r| <= 1/2; relative error 9e-8
EF_INLINE F small_power_of_two(F r) {
  return polynomial(r, 0.0013269406F, 0.009671294F, 0.055507112F, 0.24022247F, 0.693147F, 1.0F);
}

// Splits x into n * ln(2) + r. Gives exp(r) - 1, and n + kRounder.
EF_INLINE F reduced_expm1(F x, F& rounded) {
  rounded = fma(x, splat(kLog2OfE), splat(kRounder));
  const F n = rounded - kRounder;
  const F r = fma(n, splat(-kLn2Low), fma(n, splat(-kLn2High), x));
  // |r| <= ln(2) / 2; relative error 1.4e-8
  const F rest = polynomial(r, 0.0013938062F, 0.008366551F, 0.041666433F, 0.16666543F, 0.5F);
  return fma(rest, r * r, r);
}

// For x <= 0, or NaN.
EF_INLINE F exp_of_negative(F x) {
  F rounded;
  const F fraction = reduced_expm1(x, rounded);
  const F scale = select(x < kLeastExponent, zero(), power_of_two(rounded));
  return select(x < kLeastExponent, zero(), fma(fraction, scale, scale));
}

EF_INLINE F exp(F x) {
  F rounded;
  const F fraction = reduced_expm1(clamp(x, splat(kLeastExponent), splat(89.0F)), rounded);
  // 2^128 is no float, so a positive n gives up one power of two until the end.
  const F halved = select(x > 1.0F, splat(1.0F), zero());
  const F scale = power_of_two(rounded - halved);
  return select(x < kLeastExponent, zero(), fma(fraction, scale, scale) * (halved + 1.0F));
}

EF_INLINE F log(F x) {
  constexpr float kLeastNormal = 1.17549435e-38F;
  constexpr int32_t kRootOfHalf = 0x3F3504F3;
  const F size = absolute(x);
  const I bits = bits_as<I>(select(size < kLeastNormal, size * 8388608.0F, size)) - kRootOfHalf;
  const F n = to_float(bits >> 23) - select(size < kLeastNormal, splat(23.0F), zero());
  const F f = bits_as<F>((bits & 0x7FFFFF) + kRootOfHalf) - 1.0F;
  // sqrt(1/2) <= 1 + f <= sqrt(2); relative error 4.4e-9
  const F rest = polynomial(f, -0.077737994F, 0.12970132F, -0.13216057F, 0.14170966F, -0.16610755F,
                            0.2000246F, -0.25001547F, 0.33333322F, -0.49999988F);
  const F y = fma(n, splat(kLn2High), fma(n, splat(kLn2Low), fma(rest, f * f, f)));
  const F unbounded = select(x < kInfinity, y, x);
  return select(x == 0.0F, splat(-kInfinity),
                select(x < 0.0F, splat(__builtin_nanf("")), unbounded));
}

// Below this, a whole number of quarter turns times each part of pi / 2 is exact.
constexpr float kLargestAngle = 12800;

// sin(x + quarter_turns * pi / 2), for |x| <= kLargestAngle.
EF_INLINE F sine(F x, int quarter_turns) {
  const F rounded = fma(x, splat(0.636619772F), splat(kRounder + 1));
  const F n = rounded - (kRounder + 1);
  F r = x;
  for (const float part : {0x1.92p0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68cp-39F, 0x1.1a6264p-54F}) {
    r = fma(n, splat(-part), r);
  }
  // Taylor's series; for |r| <= pi / 4 the next terms are below 3e-9.
  const F square = r * r;
  const F odd = polynomial(square, 1.0F / 362880, -1.0F / 5040, 1.0F / 120, -1.0F / 6);
  const F even =
      polynomial(square, -1.0F / 3628800, 1.0F / 40320, -1.0F / 720, 1.0F / 24, -0.5F, 1.0F);
  const I quadrant = (bits_as<I>(rounded) & 3) + quarter_turns;
  const F y = select((quadrant & 1) != 0, even, select(x == 0.0F, x, fma(odd * square, r, r)));
  return select((quadrant & 2) != 0, -y, y);
}

EF_INLINE F sigmoid(F x) {
  const F small = exp_of_negative(-absolute(x));
  return select(x < 0.0F, small, splat(1.0F)) / (small + 1.0F);
}

// exp(x) - 1 for x <= 0, or NaN.
EF_INLINE F expm1_of_negative(F x) {
  F rounded;
  const F fraction = reduced_expm1(at_least(x, splat(-20.0F)), rounded);
  const F scale = power_of_two(rounded);
  return fma(fraction, scale, scale - 1.0F);
}

EF_INLINE F tanh(F x) {
  const F below_one = expm1_of_negative(absolute(x) * -2.0F);
  return with_sign_of(absolute(below_one / (below_one + 2.0F)), x);
}

EF_INLINE F erf(F x) {
  const F t = at_most(absolute(x), splat(4.0F));
  // t <= 1; relative error 6e-8
  const F near = t * polynomial(t * t, -4.4026696e-05F, -0.00043388043F, 0.0047760503F,
                                -0.026640514F, 0.112785995F, -0.376122F, 1.1283791F);
  // log(erfc(t)) for 1 <= t <= 4; absolute error of erf 1.6e-8
  const F tail = polynomial(t, -0.0011504095F, 0.014778059F, -0.08863407F, -0.65448904F,
                            -1.1174384F, -0.0026717158F);
  return with_sign_of(absolute(select(t < 1.0F, near, 1.0F - exp_of_negative(tail))), x);
}

// max(x, 0) - |x| * P(a standard normal is above |x|)
EF_INLINE F gelu(F x) {
  constexpr float kSaturated = 6;
  const F size = absolute(x);
  const F t = select(size < kSaturated, size, zero());
  // log2 of that probability for t <= 6; absolute error of the probability 1.2e-7
  const F power = polynomial(t, 2.6940045e-06F, -3.9285073e-06F, -0.0005835884F, 0.0076385F,
                             -0.052877583F, -0.45909035F, -1.1511184F, -0.99999976F);
  const F rounded = power + kRounder;
  const F fraction = small_power_of_two(power - (rounded - kRounder));
  return fma(-(t * power_of_two(rounded)), fraction, at_least(x, zero()));
}

EF_INLINE F gelu_tanh(F x) {
  constexpr float kScale = 1.59576912F;  // 2 * sqrt(2 / pi)
  return x * sigmoid(x * fma(x * x, splat(kScale * 0.044715F), splat(kScale)));
}

EF_INLINE F softplus(F x) {
  const F small = exp_of_negative(-absolute(x));
  const F sum = small + 1.0F;
  // The last term takes back what rounding added to the sum.
  return at_least(x, zero()) + (log(sum) - (sum - 1.0F - small) / sum);
}

// x * tanh(softplus(x)), where the second factor is a ratio of powers of exp(x).
EF_INLINE F mish(F x) {
  const F power = exp(at_most(x, splat(20.0F)));
  const F rise = power * (power + 2.0F);
  return x * (rise / (rise + 2.0F));
}

}  // namespace edgeflow::EF_ISA
