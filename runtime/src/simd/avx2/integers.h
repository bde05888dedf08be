// AVX2, which has no exact product of bytes. See simd/integer.h.
#pragma once

#include "simd/avx2/bytes.h"

namespace edgeflow::EF_ISA {

// Left to itself, GCC computes a tile's products ahead of their sums, and spills some of them.
EF_INLINE I add_pairs(I sum, I left, I right) {
  I products;
  asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
               : "+x"(sum), "=&x"(products)
               : "x"(left), "x"(right));
  return sum;
}

struct DotInLanes {
  using Sum = I;
  static constexpr int kShift = 0;
  static constexpr int kMostVectors = 2;
  static EF_INLINE Sum start(I x) { return x; }
  static EF_INLINE I total(Sum sum) { return sum; }
};

struct QuadDot : DotInLanes {
  static constexpr int kDepth = 4;
  static constexpr bool kSaturates = true;
  static constexpr bool kAlwaysAvailable = true;
  static constexpr bool kSuitsDepthwise = false;
  static constexpr int rows_for(int /*vectors*/) { return 4; }
  static EF_INLINE bool available() { return true; }
  static EF_INLINE Sum add(Sum sum, I left, I right) {
    const __m256i pairs = _mm256_maddubs_epi16(__m256i(left), __m256i(right));
    return add_pairs(sum, I(pairs), splat_int(0x10001));
  }

  // For kSparesMultiplier. Here a lane is two int16s, each for one pair of its bytes.
  static EF_INLINE I add_shorts(I sum, I left, I right) {
    I products;
    asm volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                 : "+x"(sum), "=&x"(products)
                 : "x"(left), "x"(right));
    return sum;
  }
  static EF_INLINE I negate_shorts(I x) { return I(_mm256_sub_epi16(__m256i{}, __m256i(x))); }
  static EF_INLINE I byte_sizes(I x) { return I(_mm256_abs_epi8(__m256i(x))); }
  static EF_INLINE bool exceeds_a_byte(I shorts) {
    return !_mm256_testz_si256(__m256i(shorts), _mm256_set1_epi16(-256));
  }
};

struct PairDot : DotInLanes {
  static constexpr int kDepth = 2;
  static constexpr int rows_for(int /*vectors*/) { return 6; }
  static EF_INLINE Sum add(Sum sum, I left, I right) { return add_pairs(sum, left, right); }
  // For kSparesMultiplier. With both products ahead of both sums, Zen's pipes are shared better.
  static EF_INLINE void add_to_both(Sum* sums, I left, const I* rights) {
    I products;
    asm volatile("vpmaddwd %4, %3, %2; vpmaddwd %5, %3, %3; vpaddd %2, %0, %0; vpaddd %3, %1, %1"
                 : "+x"(sums[0]), "+x"(sums[1]), "=&x"(products), "+&x"(left)
                 : "x"(rights[0]), "x"(rights[1]));
  }
  static EF_INLINE void widen(I quads, I& first, I& second) { widen_quads(quads, first, second); }
  static EF_INLINE void widen_bytes(I bytes, I& first, I& second) {
    widen_halves(bytes, first, second);
  }
};

EF_INLINE I add_nibbles(I partial, I nibbles, I activations) {
  partial = I(_mm256_add_epi16(__m256i(partial),
                               _mm256_maddubs_epi16(__m256i(nibbles), __m256i(activations))));
  asm("" : "+x"(partial));
  return partial;
}
EF_INLINE I nibble_total(I partial) {
  return I(_mm256_madd_epi16(__m256i(partial), _mm256_set1_epi16(1)));
}

}  // namespace edgeflow::EF_ISA
