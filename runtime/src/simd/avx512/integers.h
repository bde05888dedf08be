// AVX-512 without VNNI, which has no exact product of bytes. See simd/integer.h.
#pragma once

namespace edgeflow::EF_ISA {

constexpr bool kHasVnni = false;

// With intrinsics, GCC 12 computes a tile's products ahead of their sums, and spills some of them.
EF_INLINE I add_pairs(I sum, I left, I right) {
  I products;
  asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
               : "+v"(sum), "=&v"(products)
               : "v"(left), "v"(right));
  return sum;
}
EF_INLINE I add_quads(I sum, I left, I right) {
  I products;
  asm volatile("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
               : "+v"(sum), "=&v"(products)
               : "v"(left), "v"(right), "v"(splat_int(0x10001)));
  return sum;
}
EF_INLINE I add_nibbles(I partial, I nibbles, I activations) {
  partial = I(_mm512_add_epi16(__m512i(partial),
                               _mm512_maddubs_epi16(__m512i(nibbles), __m512i(activations))));
  asm("" : "+v"(partial));
  return partial;
}
EF_INLINE I nibble_total(I partial) {
  return I(_mm512_madd_epi16(__m512i(partial), _mm512_set1_epi16(1)));
}

}  // namespace edgeflow::EF_ISA

#include "simd/avx512/bytes.h"
