// A float32 multiply-add that is rounded once, for an engine without such an instruction.
//
// The product is exact as a float64, but adding to it rounds, and narrowing would round again. That
// goes wrong where the first rounding lands halfway between two float32s. So an inexact sum is
// "rounded to odd" instead: of its two neighbours it takes the one whose last bit is 1, which is
// never halfway. Boldo and Melquiond (2008) prove that the second rounding is then the right one.
#pragma once

#include <wasm_simd128.h>

#include <cstdint>

#include "base/index.h"

namespace edgeflow::EF_ISA {

// Of the low two lanes, into the low two lanes.
EF_INLINE v128_t low_half_of_fma(v128_t a, v128_t b, v128_t c) {
  using Doubles = double __attribute__((vector_size(16)));
  using Bits = int64_t __attribute__((vector_size(16)));
  const auto widened = [](v128_t x) { return Doubles(wasm_f64x2_promote_low_f32x4(x)); };
  const Doubles product = widened(a) * widened(b);
  const Doubles addend = widened(c);
  const Doubles sum = product + addend;
  // What the sum lost, exactly, by Knuth's two-sum. It is NaN if the sum is not finite.
  const Doubles kept_of_addend = sum - product;
  const Doubles error = (product - (sum - kept_of_addend)) + (addend - kept_of_addend);
  // A comparison gives -1 where it holds, and one less in the bits is one step towards zero.
  const Bits is_too_large = Bits(error * sum < 0);
  const Bits is_too_small = Bits(error * sum > 0);
  const Bits odd = (Bits(sum) + is_too_large) | ((is_too_large | is_too_small) & 1);
  return wasm_f32x4_demote_f64x2_zero(v128_t(odd));
}

// Out of line, since the kernels have thousands of multiply-adds.
[[gnu::noinline]] inline v128_t emulated_fma(v128_t a, v128_t b, v128_t c) {
  const auto high = [](v128_t x) { return wasm_i64x2_shuffle(x, x, 1, 1); };
  return wasm_i64x2_shuffle(low_half_of_fma(a, b, c), low_half_of_fma(high(a), high(b), high(c)), 0,
                            2);
}

}  // namespace edgeflow::EF_ISA
