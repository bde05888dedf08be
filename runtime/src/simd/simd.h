// The vectors of the instruction set that this file is being compiled for.
//
// Each set's floats.h gives, in namespace edgeflow::EF_ISA:
//   F, I                 kWidth floats or int32s, with C++'s operators, comparisons and ?:. But
//                        the integer kernels and simd/ choose between floats with `select`
//   tuning::             the traits that portable/tuning.h explains
//   load, store          at any alignment
//   load_first, store_first    of `count` lanes, from 0 to kWidth
//   splat, fma, sqrt, round_even, floor, ceil
//   to_int, to_float     to_int takes whole numbers that fit
//   at_least(x, low)     x < low ? low : x, so NaN stays; at_most likewise
//   zip(a, b, low, high) a0 b0 a1 b1 ..., in two halves
// All give the same bits as portable/floats.h, which is the definition.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "base/index.h"
#include "simd/isa.h"

#include EF_ISA_HEADER(floats.h)

#define EF_UNROLL _Pragma("GCC unroll 64")

namespace edgeflow::EF_ISA {

template <typename To, typename From>
EF_INLINE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

constexpr int32_t kSignBit = INT32_MIN;
constexpr float kInfinity = __builtin_inff();

// On 32-bit Arm, the integer kernels' F is a struct of separate floats, with a `select` of its own.
constexpr bool kHasFloatVectors = !std::is_class_v<F>;

// In each lane, a where the comparison holds and b elsewhere.
template <typename Mask, typename Vector>
EF_INLINE Vector select(Mask holds, Vector a, Vector b) {
  return holds ? a : b;
}

EF_INLINE F zero() { return splat(0.0F); }
EF_INLINE F absolute(F x) { return bits_as<F>(bits_as<I>(x) & ~kSignBit); }
// `size` has no sign of its own.
EF_INLINE F with_sign_of(F size, F x) {
  return bits_as<F>(bits_as<I>(size) | (bits_as<I>(x) & kSignBit));
}
EF_INLINE F clamp(F x, F low, F high) { return at_most(at_least(x, low), high); }
// NaN wins, and of equals the second.
EF_INLINE F maximum(F a, F b) { return select(a != a, a, at_least(b, a)); }
EF_INLINE F minimum(F a, F b) { return select(a != a, a, at_most(b, a)); }

// Calls step(i, lanes) for i = 0, kWidth, ... below `count`. `lanes` has `load` and `store`, which
// stop at the end.
struct AllLanes {
  static EF_INLINE F load(const float* from) { return EF_ISA::load(from); }
  static EF_INLINE void store(float* to, F x) { EF_ISA::store(to, x); }
};
struct FirstLanes {
  Index count;
  EF_INLINE F load(const float* from) const { return load_first(from, count); }
  EF_INLINE void store(float* to, F x) const { store_first(to, x, count); }
};

template <typename Step>
EF_INLINE void each_vector(Index count, const Step& step) {
  Index i = 0;
  for (; i + kWidth <= count; i += kWidth) step(i, AllLanes{});
  if constexpr (kWidth > 1) {
    if (i < count) step(i, FirstLanes{count - i});
  }
}

// For lambdas on the inside of a kernel.
#define EF_LAMBDA __attribute__((always_inline))

// These two are templates, so that an instruction set's own functions are preferred to them.
template <typename Vector>
EF_INLINE void add_product(Vector& sum, Vector a, Vector b) {
  sum = fma(a, b, sum);
}

template <typename Vector>
EF_INLINE void transpose(Vector (&rows)[kWidth]) {
  EF_UNROLL for (int size = 1; size < kWidth; size *= 2) {
    F mixed[kWidth];
    EF_UNROLL for (int i = 0; i < kWidth / 2; ++i) {
      zip(rows[i], rows[i + kWidth / 2], mixed[2 * i], mixed[2 * i + 1]);
    }
    EF_UNROLL for (int i = 0; i < kWidth; ++i) rows[i] = mixed[i];
  }
}

}  // namespace edgeflow::EF_ISA
