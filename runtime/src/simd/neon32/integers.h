// 32-bit Arm's NEON. See simd/integer.h.
#pragma once

// Of the loops in kernels/neon, this set runs depthwise_shorts.h.
#define EF_NEON32_LOOPS

namespace edgeflow::EF_ISA {

// Two intrinsics of 64-bit Arm that it uses.
EF_INLINE I vmull_high_n_s16(int16x8_t a, int16_t b) { return vmull_n_s16(vget_high_s16(a), b); }
EF_INLINE I vmlal_high_s16(I sum, int16x8_t a, int16x8_t b) {
  return vmlal_s16(sum, vget_high_s16(a), vget_high_s16(b));
}

// Four bytes, twice.
EF_INLINE int32x2_t load_quarter(const void* from) { return vdup_n_s32(splat_word(from).word); }

EF_INLINE I load_unsigned(const uint8_t* from) {
  return I(vmovl_u16(vget_low_u16(vmovl_u8(uint8x8_t(load_quarter(from))))));
}
EF_INLINE I load_signed(const int8_t* from) {
  return vmovl_s16(vget_low_s16(vmovl_s8(int8x8_t(load_quarter(from)))));
}
// The bits, moved to a float32's places, are the number over 2^112, for denormals too.
EF_INLINE F load_float16(const uint16_t* from) {
  constexpr int32_t kFullExponent = 0x7F800000;
  const I bits = I(vmovl_u16(vld1_u16(from)));
  const I size = (bits & 0x7FFF) << 13;
  const I finite = bits_as<I>(bits_as<F>(size) * 0x1p112F);
  const I value = size >= (0x7C00 << 13) ? size | kFullExponent : finite;
  return with_sign_of(bits_as<F>(value), bits_as<F>(bits << 16));
}

// vcvtr rounds as the floating-point mode says, and leaves the integer in a float's register.
EF_INLINE I nearest(F x) {
  const auto round = [](float a) {
    asm("vcvtr.s32.f32 %0, %0" : "+t"(a));
    return a;
  };
  const F whole = each_lane(round, x);
  return I(float32x4_t{whole.lanes[0], whole.lanes[1], whole.lanes[2], whole.lanes[3]});
}

class Narrower {
 public:
  EF_INLINE explicit Narrower(ByteRange range)
      : zero_point_(vdupq_n_s16(range.zero_point)),
        low_(vdupq_n_u8(range.low)),
        high_(vdupq_n_u8(range.high)) {}

  EF_INLINE I operator()(I a, I b, I c, I d) const {
    return I(vminq_u8(vmaxq_u8(vcombine_u8(shifted(a, b), shifted(c, d)), low_), high_));
  }

 private:
  EF_INLINE uint8x8_t shifted(I a, I b) const {
    return vqmovun_s16(vqaddq_s16(vcombine_s16(vqmovn_s32(a), vqmovn_s32(b)), zero_point_));
  }

  int16x8_t zero_point_;
  uint8x16_t low_;
  uint8x16_t high_;
};

// An instruction would look up only 32 entries for 8 bytes, so plain loads are as good.
EF_INLINE I look_up_bytes(I x, const uint8_t* table) {
  uint8_t bytes[kBytes];
  store_bytes(bytes, x);
  for (uint8_t& byte : bytes) byte = table[byte];
  return load_bytes(bytes);
}

// A tile is 8 sums, two vectors of weights, and a word of activations that is used by element. A
// vector of weights holds each lane's first, and then each lane's second.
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
  static EF_INLINE Sum add(Sum sum, RepeatedWord left, I right) {
    const auto pair = int16x4_t(vdup_n_s32(left.word));
    const auto weights = int16x8_t(right);
    sum = vmlal_lane_s16(sum, vget_low_s16(weights), pair, 0);
    return vmlal_lane_s16(sum, vget_high_s16(weights), pair, 1);
  }
  static EF_INLINE void widen(I quads, I& first, I& second) {
    const auto bytes = int8x16_t(quads);
    const int8x8x2_t halves = {{vget_low_s8(bytes), vget_high_s8(bytes)}};
    first = I(vmovl_s8(vtbl2_s8(halves, int8x8_t{0, 4, 8, 12, 1, 5, 9, 13})));
    second = I(vmovl_s8(vtbl2_s8(halves, int8x8_t{2, 6, 10, 14, 3, 7, 11, 15})));
  }
  static EF_INLINE void widen_bytes(I bytes, I& first, I& second) {
    first = I(vmovl_u8(vget_low_u8(uint8x16_t(bytes))));
    second = I(vmovl_u8(vget_high_u8(uint8x16_t(bytes))));
  }
};
using QuadDot = PairDot;

EF_INLINE I add_nibbles(I partial, I nibbles, I activations) {
  const auto pairs = [](int8x8_t a, int8x8_t b) EF_LAMBDA {
    const int16x8_t products = vmull_s8(a, b);
    return vpadd_s16(vget_low_s16(products), vget_high_s16(products));
  };
  const auto a = int8x16_t(nibbles);
  const auto b = int8x16_t(activations);
  const int16x8_t sums =
      vcombine_s16(pairs(vget_low_s8(a), vget_low_s8(b)), pairs(vget_high_s8(a), vget_high_s8(b)));
  return I(vaddq_s16(int16x8_t(partial), sums));
}
EF_INLINE I nibble_total(I partial) { return vpaddlq_s16(int16x8_t(partial)); }

}  // namespace edgeflow::EF_ISA

#include "simd/integer_unmasked.h"
