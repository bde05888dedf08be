// One lane of plain C++: the definition that every other instruction set matches.
#pragma once

#include <cstdint>

#include "base/index.h"
#include "simd/portable/exact_fma.h"
#include "simd/portable/tuning.h"

namespace edgeflow::EF_ISA {

using F = float;
using I = int32_t;
constexpr int kWidth = 1;

EF_INLINE F load(const float* from) { return *from; }
EF_INLINE void store(float* to, F x) { *to = x; }
EF_INLINE F load_first(const float* from, Index count) { return count ? *from : 0; }
EF_INLINE void store_first(float* to, F x, Index count) {
  if (count) *to = x;
}
EF_INLINE F splat(float x) { return x; }
#if defined(_WIN32) || (defined(__arm__) && !defined(__ARM_FEATURE_FMA))
EF_INLINE F fma(F a, F b, F c) { return exact_fma(a, b, c); }
#else
EF_INLINE F fma(F a, F b, F c) { return __builtin_fmaf(a, b, c); }
#endif
EF_INLINE F sqrt(F x) { return __builtin_sqrtf(x); }
EF_INLINE F round_even(F x) { return __builtin_rintf(x); }
EF_INLINE F floor(F x) { return __builtin_floorf(x); }
EF_INLINE F ceil(F x) { return __builtin_ceilf(x); }
EF_INLINE I to_int(F x) { return static_cast<I>(x); }
EF_INLINE F to_float(I x) { return static_cast<F>(x); }
EF_INLINE F at_least(F x, F low) { return x < low ? low : x; }
EF_INLINE F at_most(F x, F high) { return x > high ? high : x; }
EF_INLINE void zip(F a, F b, F& low, F& high) {
  low = a;
  high = b;
}

}  // namespace edgeflow::EF_ISA
