// AVX-512 with the dot products of VNNI. See simd/integer.h.
#pragma once

namespace edgeflow::EF_ISA {

constexpr bool kHasVnni = true;

// With intrinsics, GCC 12 copies every sum to another register and back.
EF_INLINE I add_pairs(I sum, I left, I right) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
  return sum;
}
EF_INLINE I add_quads(I sum, I left, I right) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
  return sum;
}
EF_INLINE I add_nibbles(I partial, I nibbles, I activations) {
  return add_quads(partial, nibbles, activations);
}
EF_INLINE I nibble_total(I partial) { return partial; }

}  // namespace edgeflow::EF_ISA

#include "simd/avx512/bytes.h"
