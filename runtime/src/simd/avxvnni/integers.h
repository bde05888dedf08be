// AVX2 with the dot products of AVX-VNNI. See simd/integer.h.
#pragma once

#include "simd/avx2/bytes.h"

namespace edgeflow::EF_ISA {

// With intrinsics, GCC 12 copies every sum to another register and back. Without {vex}, the
// assembler would give these instructions their AVX-512 encoding.
EF_INLINE I add_pairs(I sum, I left, I right) {
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(left), "x"(right));
  return sum;
}
EF_INLINE I add_quads(I sum, I left, I right) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(left), "x"(right));
  return sum;
}

struct QuadDot {
  using Sum = I;
  static constexpr int kDepth = 4;
  static constexpr int kShift = 0;
  static constexpr bool kSaturates = false;
  static constexpr bool kAlwaysAvailable = true;
  static constexpr bool kSuitsDepthwise = true;
  static constexpr int kMostVectors = 2;
  static constexpr int rows_for(int vectors) { return vectors == kMostVectors ? 6 : 8; }
  static EF_INLINE bool available() { return true; }

  // Within each 128 bits, so half h of quads[j] holds quarter j of the places in half h.
  static EF_INLINE void interleave(const I (&rows)[4], I (&quads)[4]) {
    const __m256i top_low = _mm256_unpacklo_epi8(__m256i(rows[0]), __m256i(rows[1]));
    const __m256i top_high = _mm256_unpackhi_epi8(__m256i(rows[0]), __m256i(rows[1]));
    const __m256i bottom_low = _mm256_unpacklo_epi8(__m256i(rows[2]), __m256i(rows[3]));
    const __m256i bottom_high = _mm256_unpackhi_epi8(__m256i(rows[2]), __m256i(rows[3]));
    quads[0] = I(_mm256_unpacklo_epi16(top_low, bottom_low));
    quads[1] = I(_mm256_unpackhi_epi16(top_low, bottom_low));
    quads[2] = I(_mm256_unpacklo_epi16(top_high, bottom_high));
    quads[3] = I(_mm256_unpackhi_epi16(top_high, bottom_high));
  }
  static EF_INLINE void spread(F (&floats)[4]) {
    const F a = floats[0];
    const F b = floats[1];
    const F c = floats[2];
    const F d = floats[3];
    floats[0] = _mm256_permute2f128_ps(a, c, 0x20);
    floats[1] = _mm256_permute2f128_ps(a, c, 0x31);
    floats[2] = _mm256_permute2f128_ps(b, d, 0x20);
    floats[3] = _mm256_permute2f128_ps(b, d, 0x31);
  }

  static EF_INLINE Sum start(I x) { return x; }
  static EF_INLINE I total(Sum sum) { return sum; }
  static EF_INLINE Sum add(Sum sum, I left, I right) { return add_quads(sum, left, right); }
};

struct PairDot : QuadDot {
  static constexpr int kDepth = 2;
  static EF_INLINE Sum add(Sum sum, I left, I right) { return add_pairs(sum, left, right); }
  static EF_INLINE void widen(I quads, I& first, I& second) { widen_quads(quads, first, second); }
  static EF_INLINE void widen_bytes(I bytes, I& first, I& second) {
    widen_halves(bytes, first, second);
  }
};

EF_INLINE I add_nibbles(I partial, I nibbles, I activations) {
  return add_quads(partial, nibbles, activations);
}
EF_INLINE I nibble_total(I partial) { return partial; }

}  // namespace edgeflow::EF_ISA
