// The integer type of sizes and offsets, and arithmetic on it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace edgeflow {

using Index = std::ptrdiff_t;

constexpr Index kCacheLine = 64;
// Columns in a panel of weights.
constexpr Index kPanelWidth = 16;
// The limit on one tensor and on one arena: 64 GiB, or 1 GiB where pointers have 32 bits.
constexpr Index kMaxBytes = Index{1} << (sizeof(Index) == 8 ? 36 : 30);

// Always inlined, so that the linker never picks a copy made for another instruction set.
#define EF_INLINE inline __attribute__((always_inline))

EF_INLINE constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
EF_INLINE constexpr Index greater(Index a, Index b) { return a > b ? a : b; }
EF_INLINE constexpr Index clamped(Index x, Index low, Index high) {
  return lesser(greater(x, low), high);
}
EF_INLINE constexpr Index divide_up(Index a, Index b) { return (a + b - 1) / b; }
EF_INLINE constexpr Index round_up(Index a, Index b) { return divide_up(a, b) * b; }

// a * b for sizes, or kMaxBytes + 1 where it would be more than kMaxBytes.
EF_INLINE Index capped_product(Index a, Index b) {
  Index product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > kMaxBytes ? kMaxBytes + 1 : product;
}

template <typename... Rest>
EF_INLINE Index capped_product(Index a, Index b, Index c, Rest... rest) {
  return capped_product(capped_product(a, b), c, rest...);
}

}  // namespace edgeflow
