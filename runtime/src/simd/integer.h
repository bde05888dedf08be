// Bytes in the vectors of simd.h. An I holds kWidth int32s, or kBytes bytes in memory's order.
//
// portable/integers.h is the definition, and says what each set's integers.h gives. It is
// right at any width, so a new instruction set can start with it.
#pragma once

#include "simd/byte_range.h"
#include "simd/simd.h"

namespace edgeflow::EF_ISA {

constexpr int kBytes = 4 * kWidth;

template <typename T, int kCount>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias.
  typedef T Type __attribute__((vector_size(sizeof(T) * kCount)));
};
template <typename T>
struct VectorOf<T, 1> {
  using Type = T;
};
using Unsigned = VectorOf<uint32_t, kWidth>::Type;

EF_INLINE I splat_int(int32_t x) { return I{} + x; }
EF_INLINE I load_bytes(const void* from) {
  I x;
  std::memcpy(&x, from, sizeof(x));
  return x;
}
EF_INLINE void store_bytes(void* to, I x) { std::memcpy(to, &x, sizeof(x)); }
// Four bytes, in every lane. An instruction that takes one element can do without the copies.
struct RepeatedWord {
  int32_t word;
  EF_INLINE operator I() const { return splat_int(word); }
};
EF_INLINE RepeatedWord splat_word(const void* from) {
  RepeatedWord x = {};
  std::memcpy(&x.word, from, sizeof(x.word));
  return x;
}

// The caches that a prefetch can fill, as GCC numbers them.
enum CacheLevel : uint8_t { kSecondLevel = 2, kFirstLevel = 3 };

// The address need not be valid.
template <CacheLevel kLevel = kSecondLevel>
EF_INLINE void prefetch(const void* from, Index ahead) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + ahead), 0,
                     kLevel);
}

// A file can hold weights whose sums overflow. They wrap, as in the instructions.
EF_INLINE I wrapping_add(I a, I b) {
  return bits_as<I>(bits_as<Unsigned>(a) + bits_as<Unsigned>(b));
}
EF_INLINE I wrapping_multiply(I a, I b) {
  return bits_as<I>(bits_as<Unsigned>(a) * bits_as<Unsigned>(b));
}

// The signed field of `bits` bits that starts at bit `first` of each lane.
EF_INLINE I signed_field(I x, int first, int bits) {
  return bits_as<I>(bits_as<Unsigned>(x) << (32 - first - bits)) >> (32 - bits);
}

// A dot product is exact where neighbouring weights sum to at most this in size. No pair is beyond
// 256. WebAssembly, which has to try its instruction, overloads this.
template <typename Dot>
constexpr int largest_exact_pair(Dot /*dot*/) {
  return Dot::kSaturates ? 128 : 256;
}

}  // namespace edgeflow::EF_ISA

#include EF_ISA_HEADER(integers.h)
