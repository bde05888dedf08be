// AVX2 with FMA. See simd/simd.h.
#pragma once

#include <immintrin.h>

#include <cstdint>

#include "base/index.h"
#include "simd/avx2/tuning.h"

namespace edgeflow::EF_ISA {

using F = float __attribute__((vector_size(32)));
using I = int32_t __attribute__((vector_size(32)));
constexpr int kWidth = 8;

EF_INLINE __m256i first_lanes(Index count) {
  return __m256i(I{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int32_t>(count));
}

EF_INLINE F load(const float* from) { return _mm256_loadu_ps(from); }
EF_INLINE void store(float* to, F x) { _mm256_storeu_ps(to, x); }
EF_INLINE F load_first(const float* from, Index count) {
  return _mm256_maskload_ps(from, first_lanes(count));
}
// In pieces, since a masked store is very slow on AMD's Zen 1 to 3.
EF_INLINE void store_first(float* to, F x, Index count) {
  if (count == kWidth) {
    store(to, x);
    return;
  }
  __m128 part = _mm256_castps256_ps128(x);
  if (count & 4) {
    _mm_storeu_ps(to, part);
    part = _mm256_extractf128_ps(x, 1);
    to += 4;
  }
  if (count & 2) {
    _mm_storeu_si64(to, _mm_castps_si128(part));
    part = _mm_movehl_ps(part, part);
    to += 2;
  }
  if (count & 1) _mm_store_ss(to, part);
}
EF_INLINE F splat(float x) { return _mm256_set1_ps(x); }
EF_INLINE F fma(F a, F b, F c) { return _mm256_fmadd_ps(a, b, c); }
// With `fma`, GCC moves the sums of an unrolled loop from register to register, and spills some.
EF_INLINE void add_product(F& sum, F a, F b) {
  asm("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
}
EF_INLINE F sqrt(F x) { return _mm256_sqrt_ps(x); }
EF_INLINE F round_even(F x) {
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
EF_INLINE F floor(F x) { return _mm256_floor_ps(x); }
EF_INLINE F ceil(F x) { return _mm256_ceil_ps(x); }
EF_INLINE I to_int(F x) { return I(_mm256_cvttps_epi32(x)); }
EF_INLINE F to_float(I x) { return _mm256_cvtepi32_ps(__m256i(x)); }
// These instructions give their second operand unless the first is strictly beyond it.
EF_INLINE F at_least(F x, F low) { return _mm256_max_ps(low, x); }
EF_INLINE F at_most(F x, F high) { return _mm256_min_ps(high, x); }
EF_INLINE uint64_t nonzero_lanes(F x) {
  return static_cast<unsigned>(_mm256_movemask_ps(F(x != 0.0F)));
}
EF_INLINE void zip(F a, F b, F& low, F& high) {
  const F first = _mm256_unpacklo_ps(a, b);
  const F second = _mm256_unpackhi_ps(a, b);
  low = _mm256_permute2f128_ps(first, second, 0x20);
  high = _mm256_permute2f128_ps(first, second, 0x31);
}
// With a third as many moves across the halves as `zip` would take.
EF_INLINE void transpose(F (&rows)[kWidth]) {
  F quads[kWidth];
#pragma GCC unroll 2
  for (int i = 0; i < kWidth; i += 4) {
    const F top_low = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    const F top_high = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    const F bottom_low = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
    const F bottom_high = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
    quads[i] = _mm256_shuffle_ps(top_low, bottom_low, 0x44);
    quads[i + 1] = _mm256_shuffle_ps(top_low, bottom_low, 0xEE);
    quads[i + 2] = _mm256_shuffle_ps(top_high, bottom_high, 0x44);
    quads[i + 3] = _mm256_shuffle_ps(top_high, bottom_high, 0xEE);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
}

}  // namespace edgeflow::EF_ISA
