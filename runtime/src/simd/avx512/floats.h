// AVX-512 F, BW, DQ and VL. See simd/simd.h.
#pragma once

// GCC 12 warns of the undefined vectors inside its own header.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include <cstdint>

#include "base/index.h"
#include "simd/avx512/tuning.h"

namespace edgeflow::EF_ISA {

using F = float __attribute__((vector_size(64)));
using I = int32_t __attribute__((vector_size(64)));
constexpr int kWidth = 16;

EF_INLINE __mmask16 first_lanes(Index count) { return static_cast<__mmask16>((1U << count) - 1); }

EF_INLINE F load(const float* from) { return _mm512_loadu_ps(from); }
EF_INLINE void store(float* to, F x) { _mm512_storeu_ps(to, x); }
EF_INLINE F load_first(const float* from, Index count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
EF_INLINE void store_first(float* to, F x, Index count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), x);
}
EF_INLINE F splat(float x) { return _mm512_set1_ps(x); }
EF_INLINE F fma(F a, F b, F c) { return _mm512_fmadd_ps(a, b, c); }
// With `fma`, GCC moves the sums of an unrolled loop from register to register, and spills some.
EF_INLINE void add_product(F& sum, F a, F b) {
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
}
EF_INLINE F sqrt(F x) { return _mm512_sqrt_ps(x); }
EF_INLINE F round_even(F x) {
  return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
EF_INLINE F floor(F x) { return _mm512_floor_ps(x); }
EF_INLINE F ceil(F x) { return _mm512_ceil_ps(x); }
EF_INLINE I to_int(F x) { return I(_mm512_cvttps_epi32(x)); }
EF_INLINE F to_float(I x) { return _mm512_cvtepi32_ps(__m512i(x)); }
// These instructions give their second operand unless the first is strictly beyond it.
EF_INLINE F at_least(F x, F low) { return _mm512_max_ps(low, x); }
EF_INLINE F at_most(F x, F high) { return _mm512_min_ps(high, x); }
EF_INLINE uint64_t nonzero_lanes(F x) { return _mm512_cmp_ps_mask(x, F{}, _CMP_NEQ_UQ); }
EF_INLINE F permute(F x, I places) { return _mm512_permutexvar_ps(__m512i(places), x); }
EF_INLINE void zip(F a, F b, F& low, F& high) {
  const I places = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
  low = _mm512_permutex2var_ps(a, __m512i(places), b);
  high = _mm512_permutex2var_ps(a, __m512i(places + 8), b);
}

}  // namespace edgeflow::EF_ISA
