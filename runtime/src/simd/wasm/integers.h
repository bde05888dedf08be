// WebAssembly. See simd/integer.h.
#pragma once

namespace edgeflow::EF_ISA {

EF_INLINE I load_unsigned(const uint8_t* from) {
  return I(wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from))));
}
EF_INLINE I load_signed(const int8_t* from) {
  return I(wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(from))));
}
// The bits, moved to a float32's places, are the number over 2^112, for denormals too.
EF_INLINE F load_float16(const uint16_t* from) {
  constexpr int32_t kFullExponent = 0x7F800000;
  const I bits = I(wasm_u32x4_load16x4(from));
  const I size = (bits & 0x7FFF) << 13;
  const I value = size >= (0x7C00 << 13) ? size | kFullExponent : I(F(size) * 0x1p112F);
  return with_sign_of(F(value), F(bits << 16));
}
EF_INLINE I nearest(F x) { return to_int(round_even(x)); }

class Narrower {
 public:
  EF_INLINE explicit Narrower(ByteRange range)
      : zero_point_(wasm_i16x8_splat(range.zero_point)),
        low_(wasm_u8x16_splat(range.low)),
        high_(wasm_u8x16_splat(range.high)) {}

  EF_INLINE I operator()(I a, I b, I c, I d) const {
    const v128_t bytes = wasm_u8x16_narrow_i16x8(shifted(a, b), shifted(c, d));
    return I(wasm_u8x16_min(wasm_u8x16_max(bytes, low_), high_));
  }

 private:
  EF_INLINE v128_t shifted(I a, I b) const {
    return wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(v128_t(a), v128_t(b)), zero_point_);
  }

  v128_t zero_point_;
  v128_t low_;
  v128_t high_;
};

EF_INLINE I look_up_bytes(I x, const uint8_t* table) {
  // A swizzle gives 0 where the index is 16 or more.
  v128_t found = {};
  auto places = v128_t(x);
  EF_UNROLL for (int first = 0; first < 256; first += 16) {
    found |= wasm_i8x16_swizzle(wasm_v128_load(table + first), places);
    places = wasm_i8x16_sub(places, wasm_i8x16_splat(16));
  }
  return I(found);
}

struct PairDot {
  using Sum = I;
  static constexpr int kDepth = 2;
  static constexpr int kShift = 0;
  static constexpr bool kSaturates = false;
  static constexpr bool kAlwaysAvailable = true;
  static constexpr bool kSuitsDepthwise = false;
  static constexpr int kMostVectors = 2;
  static constexpr int rows_for(int /*vectors*/) { return 4; }

  static EF_INLINE bool available() { return true; }
  static EF_INLINE Sum start(I x) { return x; }
  static EF_INLINE I total(Sum sum) { return sum; }
  static EF_INLINE Sum add(Sum sum, I left, I right) {
    return wrapping_add(sum, I(wasm_i32x4_dot_i16x8(v128_t(left), v128_t(right))));
  }
  static EF_INLINE void widen(I quads, I& first, I& second) {
    const v128_t pairs = wasm_i16x8_shuffle(v128_t(quads), v128_t(quads), 0, 2, 4, 6, 1, 3, 5, 7);
    first = I(wasm_i16x8_extend_low_i8x16(pairs));
    second = I(wasm_i16x8_extend_high_i8x16(pairs));
  }
  static EF_INLINE void widen_bytes(I bytes, I& first, I& second) {
    first = I(wasm_u16x8_extend_low_u8x16(v128_t(bytes)));
    second = I(wasm_u16x8_extend_high_u8x16(v128_t(bytes)));
  }
};

#if !defined(__wasm_relaxed_simd__)
using QuadDot = PairDot;

EF_INLINE I add_nibbles(I partial, I nibbles, I activations) {
  const auto x = v128_t(activations);
  const v128_t even =
      wasm_i16x8_mul(wasm_i16x8_shr(wasm_i16x8_shl(x, 8), 8), v128_t(nibbles & 0x00FF00FF));
  const v128_t odd = wasm_i16x8_mul(wasm_i16x8_shr(x, 8), wasm_u16x8_shr(v128_t(nibbles), 8));
  return I(wasm_i16x8_add(v128_t(partial), wasm_i16x8_add(even, odd)));
}
#endif
EF_INLINE I nibble_total(I partial) { return I(wasm_i32x4_extadd_pairwise_i16x8(v128_t(partial))); }

}  // namespace edgeflow::EF_ISA

#if defined(__wasm_relaxed_simd__)
#include "simd/wasm/relaxed_dot.h"
#endif
#include "simd/integer_unmasked.h"
