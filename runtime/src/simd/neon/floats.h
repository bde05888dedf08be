// 64-bit Arm's NEON. See simd/simd.h.
#pragma once

#include <arm_neon.h>

#include <cstdint>

#include "base/index.h"
#include "simd/neon/tuning.h"

// The shared kernels then call the loops in kernels/neon/.
#define EF_NEON_LOOPS 1

namespace edgeflow::EF_ISA {

using F = float32x4_t;
using I = int32x4_t;
constexpr int kWidth = 4;

EF_INLINE F load(const float* from) { return vld1q_f32(from); }
EF_INLINE void store(float* to, F x) { vst1q_f32(to, x); }
EF_INLINE F load_first(const float* from, Index count) {
  if (__builtin_expect(count == kWidth, 1)) return load(from);
  F x = vdupq_n_f32(0);
  if (count & 1) x = vld1q_lane_f32(from + count - 1, x, 0);
  return count & 2 ? vcombine_f32(vld1_f32(from), vget_low_f32(x)) : x;
}
EF_INLINE void store_first(float* to, F x, Index count) {
  if (__builtin_expect(count == kWidth, 1)) {
    store(to, x);
  } else if (count & 2) {
    vst1_f32(to, vget_low_f32(x));
    if (count & 1) vst1q_lane_f32(to + 2, x, 2);
  } else if (count) {
    vst1q_lane_f32(to, x, 0);
  }
}
EF_INLINE F splat(float x) { return vdupq_n_f32(x); }
EF_INLINE F fma(F a, F b, F c) { return vfmaq_f32(c, a, b); }
EF_INLINE F sqrt(F x) { return vsqrtq_f32(x); }
EF_INLINE F round_even(F x) { return vrndnq_f32(x); }
EF_INLINE F floor(F x) { return vrndmq_f32(x); }
EF_INLINE F ceil(F x) { return vrndpq_f32(x); }
EF_INLINE I to_int(F x) { return vcvtq_s32_f32(x); }
EF_INLINE F to_float(I x) { return vcvtq_f32_s32(x); }
// Not fmax and fmin, which put -0 below +0 and pass on a NaN from either side.
EF_INLINE F at_least(F x, F low) { return vbslq_f32(vcltq_f32(x, low), low, x); }
EF_INLINE F at_most(F x, F high) { return vbslq_f32(vcgtq_f32(x, high), high, x); }
EF_INLINE void zip(F a, F b, F& low, F& high) {
  low = vzip1q_f32(a, b);
  high = vzip2q_f32(a, b);
}

}  // namespace edgeflow::EF_ISA
