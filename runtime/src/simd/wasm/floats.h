// WebAssembly's 128-bit vectors, with or without relaxed SIMD. See simd/simd.h.
//
// Relaxed instructions are used only where their result is defined, or after a test of this engine.
// runtime/js loads that build only after seeing the multiply-add fuse.
#pragma once

#include <wasm_simd128.h>

#include <cstdint>

#include "base/index.h"
#include "simd/wasm/emulated_fma.h"
#include "simd/wasm/tuning.h"

namespace edgeflow::EF_ISA {

using F = float __attribute__((vector_size(16)));
using I = int32_t __attribute__((vector_size(16)));
constexpr int kWidth = 4;

EF_INLINE v128_t first_lanes(Index count) {
  return v128_t(I{0, 1, 2, 3} < static_cast<int32_t>(count));
}

EF_INLINE F load(const float* from) { return F(wasm_v128_load(from)); }
EF_INLINE void store(float* to, F x) { wasm_v128_store(to, v128_t(x)); }
// This reads a whole vector. WebAssembly allows that while another thread writes the lanes that are
// dropped, and platform/wasm.cc keeps every block away from the end of the memory.
EF_INLINE F load_first(const float* from, Index count) {
  return F(wasm_v128_load(from) & first_lanes(count));
}
// The other lanes may be another thread's, so they are not written, even with their own values.
EF_INLINE void store_first(float* to, F x, Index count) {
  if (__builtin_expect(count == kWidth, 1)) return store(to, x);
  if (count > 0) to[0] = x[0];
  if (count > 1) to[1] = x[1];
  if (count > 2) to[2] = x[2];
}
EF_INLINE F splat(float x) { return F(wasm_f32x4_splat(x)); }
#if defined(__wasm_relaxed_simd__)
EF_INLINE F fma(F a, F b, F c) {
  return F(wasm_f32x4_relaxed_madd(v128_t(a), v128_t(b), v128_t(c)));
}
EF_INLINE I to_int(F x) { return I(wasm_i32x4_relaxed_trunc_f32x4(v128_t(x))); }
#else
#if defined(EF_EMULATES_FMA)
EF_INLINE F fma(F a, F b, F c) { return F(emulated_fma(v128_t(a), v128_t(b), v128_t(c))); }
#else
// Rounds twice: the one exception to the same bits.
EF_INLINE F fma(F a, F b, F c) { return a * b + c; }
#endif
EF_INLINE I to_int(F x) { return I(wasm_i32x4_trunc_sat_f32x4(v128_t(x))); }
#endif
EF_INLINE F sqrt(F x) { return F(wasm_f32x4_sqrt(v128_t(x))); }
EF_INLINE F round_even(F x) { return F(wasm_f32x4_nearest(v128_t(x))); }
EF_INLINE F floor(F x) { return F(wasm_f32x4_floor(v128_t(x))); }
EF_INLINE F ceil(F x) { return F(wasm_f32x4_ceil(v128_t(x))); }
EF_INLINE F to_float(I x) { return F(wasm_f32x4_convert_i32x4(v128_t(x))); }
// These instructions give their first operand unless the second is strictly beyond it.
EF_INLINE F at_least(F x, F low) { return F(wasm_f32x4_pmax(v128_t(x), v128_t(low))); }
EF_INLINE F at_most(F x, F high) { return F(wasm_f32x4_pmin(v128_t(x), v128_t(high))); }
EF_INLINE void zip(F a, F b, F& low, F& high) {
  low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
}

}  // namespace edgeflow::EF_ISA
