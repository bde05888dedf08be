// The floats of the integer kernels on 32-bit Arm. See simd/simd.h.
//
// NEON flushes denormals to zero there, whatever the mode. Clang would use it for any vector of
// floats, so F is four separate floats, which VFP computes one by one.
#pragma once

#include <arm_neon.h>

#include <cstdint>

#include "base/index.h"
#include "simd/portable/exact_fma.h"
#include "simd/wasm/tuning.h"  // which is for 16 registers too

namespace edgeflow::EF_ISA {

using I = int32x4_t;
constexpr int kWidth = 4;

struct F {
  float lanes[kWidth];
};

// operation(x, ...) of each lane.
template <typename Result = F, typename Operation, typename... Operands>
EF_INLINE Result each_lane(const Operation& operation, Operands... operands) {
  return Result{operation(operands.lanes[0]...), operation(operands.lanes[1]...),
                operation(operands.lanes[2]...), operation(operands.lanes[3]...)};
}

EF_INLINE F splat(float x) { return {x, x, x, x}; }

// The operators of a built-in vector, where either side may be a single float. A comparison gives
// -1 in the lanes where it holds.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define EF_OPERATOR(Result, symbol, expression)                                              \
  EF_INLINE Result operator symbol(F left, F right) {                                        \
    return each_lane<Result>([](float a, float b) { return expression; }, left, right);      \
  }                                                                                          \
  EF_INLINE Result operator symbol(F left, float right) { return left symbol splat(right); } \
  EF_INLINE Result operator symbol(float left, F right) { return splat(left) symbol right; }
EF_OPERATOR(F, +, a + b)
EF_OPERATOR(F, -, a - b)
EF_OPERATOR(F, *, a* b)
EF_OPERATOR(F, /, a / b)
EF_OPERATOR(I, <, a < b ? -1 : 0)
EF_OPERATOR(I, >, a > b ? -1 : 0)
EF_OPERATOR(I, ==, a == b ? -1 : 0)
EF_OPERATOR(I, !=, a != b ? -1 : 0)
#undef EF_OPERATOR
// NOLINTEND(bugprone-macro-parentheses)

EF_INLINE F operator-(F x) {
  return each_lane([](float a) { return -a; }, x);
}
EF_INLINE F& operator+=(F& sum, F x) { return sum = sum + x; }
EF_INLINE F& operator*=(F& product, F x) { return product = product * x; }

template <typename Mask>
EF_INLINE F select(Mask mask, F a, F b) {
  const auto lane = [&](int i) { return mask[i] ? a.lanes[i] : b.lanes[i]; };
  return {lane(0), lane(1), lane(2), lane(3)};
}

EF_INLINE F load(const float* from) { return {from[0], from[1], from[2], from[3]}; }
EF_INLINE F load_first(const float* from, Index count) {
  const auto lane = [&](int i) { return i < count ? from[i] : 0; };
  return {lane(0), lane(1), lane(2), lane(3)};
}
EF_INLINE void store_first(float* to, F x, Index count) {
  if (count > 0) to[0] = x.lanes[0];
  if (count > 1) to[1] = x.lanes[1];
  if (count > 2) to[2] = x.lanes[2];
  if (count > 3) to[3] = x.lanes[3];
}
EF_INLINE void store(float* to, F x) { store_first(to, x, kWidth); }

EF_INLINE F fma(F a, F b, F c) {
#if defined(__ARM_FEATURE_FMA)
  return each_lane([](float x, float y, float z) { return __builtin_fmaf(x, y, z); }, a, b, c);
#else
  return each_lane([](float x, float y, float z) { return exact_fma(x, y, z); }, a, b, c);
#endif
}
EF_INLINE F sqrt(F x) {
  return each_lane([](float a) { return __builtin_sqrtf(a); }, x);
}
// Adding 2^23 leaves no bit for a fraction.
EF_INLINE F round_even(F x) {
  const auto round = [](float a) {
    const float size = __builtin_fabsf(a);
    return size < 0x1p23F ? __builtin_copysignf(size + 0x1p23F - 0x1p23F, a) : a;
  };
  return each_lane(round, x);
}
EF_INLINE F floor(F x) {
  return each_lane([](float a) { return __builtin_floorf(a); }, x);
}
EF_INLINE F ceil(F x) {
  return each_lane([](float a) { return __builtin_ceilf(a); }, x);
}

// NEON's conversions meet no denormal that matters.
EF_INLINE I to_int(F x) {
  return vcvtq_s32_f32(float32x4_t{x.lanes[0], x.lanes[1], x.lanes[2], x.lanes[3]});
}
EF_INLINE F to_float(I x) {
  const float32x4_t floats = vcvtq_f32_s32(x);
  // Unless it is hidden where the lanes came from, Clang joins two such results in NEON.
  const auto hidden = [](float a) {
    asm("" : "+t"(a));
    return a;
  };
  return each_lane(hidden, F{floats[0], floats[1], floats[2], floats[3]});
}

EF_INLINE F at_least(F x, F low) {
  return each_lane([](float a, float bound) { return a < bound ? bound : a; }, x, low);
}
EF_INLINE F at_most(F x, F high) {
  return each_lane([](float a, float bound) { return a > bound ? bound : a; }, x, high);
}
EF_INLINE void zip(F a, F b, F& low, F& high) {
  low = {a.lanes[0], b.lanes[0], a.lanes[1], b.lanes[1]};
  high = {a.lanes[2], b.lanes[2], a.lanes[3], b.lanes[3]};
}

// In place of the one in simd/lanes.h, which halves a built-in vector.
template <int kCount, typename Combine>
EF_INLINE float fold_halves(F x, Combine combine) {
  return combine(combine(x.lanes[0], x.lanes[2]), combine(x.lanes[1], x.lanes[3]));
}

}  // namespace edgeflow::EF_ISA
