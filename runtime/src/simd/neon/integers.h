// NEON, with the dot product instructions where the processor has them. See simd/integer.h.
#pragma once

#include "platform/cpu.h"

// sdot is written in assembly, so that one build serves processors with and without it.
#if defined(__ARM_FEATURE_DOTPROD)
#define EF_ALLOW_DOT ""
#else
#define EF_ALLOW_DOT ".arch armv8.2-a+dotprod\n\t"
#endif

namespace edgeflow::EF_ISA {

// Four bytes, and zeros after them.
EF_INLINE uint8x16_t load_quarter(const void* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return uint8x16_t(I{word, 0, 0, 0});
}

EF_INLINE I load_unsigned(const uint8_t* from) {
  return I(vqtbl1q_u8(load_quarter(from), uint8x16_t(I{0, 1, 2, 3} + 0x10101000)));
}
EF_INLINE I load_signed(const int8_t* from) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8(int8x16_t(load_quarter(from))))));
}
EF_INLINE F load_float16(const uint16_t* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}
EF_INLINE I nearest(F x) { return vcvtnq_s32_f32(x); }

class Narrower {
 public:
  EF_INLINE explicit Narrower(ByteRange range)
      : zero_point_(vdupq_n_s16(range.zero_point)),
        low_(vdupq_n_u8(range.low)),
        high_(vdupq_n_u8(range.high)) {}

  EF_INLINE I operator()(I a, I b, I c, I d) const {
    const int16x8_t first = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(a), b), zero_point_);
    const int16x8_t second = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(c), d), zero_point_);
    return I(vminq_u8(vmaxq_u8(vqmovun_high_s16(vqmovun_s16(first), second), low_), high_));
  }
  EF_INLINE I from_quads(I a, I b, I c, I d) const { return (*this)(a, b, c, d); }

 private:
  int16x8_t zero_point_;
  uint8x16_t low_;
  uint8x16_t high_;
};

// An instruction looks up 64 entries, and leaves the bytes whose places are beyond them.
EF_INLINE I look_up_bytes(I x, const uint8_t* table) {
  auto places = uint8x16_t(x);
  uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), places);
  EF_UNROLL for (int first = 64; first < 256; first += 64) {
    places = vsubq_u8(places, vdupq_n_u8(64));
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), places);
  }
  return I(found);
}

// A tile is 24 sums, four vectors of weights, and a word of activations that is used by element.
struct DotInLanes {
  using Sum = I;
  static constexpr bool kSaturates = false;
  static constexpr int kMostVectors = 4;
  static constexpr int rows_for(int /*vectors*/) { return 6; }
  static EF_INLINE Sum start(I x) { return x; }
  static EF_INLINE I total(Sum sum) { return sum; }
};

struct QuadDot : DotInLanes {
  static constexpr int kDepth = 4;
  static constexpr int kShift = 128;
  static constexpr bool kAlwaysAvailable = false;
  static constexpr bool kSuitsDepthwise = true;
  static EF_INLINE bool available() { return cpu_features() & feature::kNeonDot; }

  static EF_INLINE void interleave(const I (&rows)[4], I (&quads)[4]) {
    const uint8x16x2_t upper = vzipq_u8(uint8x16_t(rows[0]), uint8x16_t(rows[1]));
    const uint8x16x2_t lower = vzipq_u8(uint8x16_t(rows[2]), uint8x16_t(rows[3]));
    EF_UNROLL for (Index half = 0; half < 2; ++half) {
      quads[2 * half] = I(vzip1q_u16(uint16x8_t(upper.val[half]), uint16x8_t(lower.val[half])));
      quads[2 * half + 1] = I(vzip2q_u16(uint16x8_t(upper.val[half]), uint16x8_t(lower.val[half])));
    }
  }
  static EF_INLINE void spread(F (& /*floats*/)[4]) {}

  static EF_INLINE Sum add(Sum sum, I left, I right) {
    asm(EF_ALLOW_DOT "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(right), "w"(left));
    return sum;
  }
  static EF_INLINE Sum add(Sum sum, RepeatedWord left, I right) {
    asm(EF_ALLOW_DOT "sdot %0.4s, %1.16b, %2.4b[0]"
        : "+w"(sum)
        : "w"(right), "w"(bits_as<float>(left.word)));
    return sum;
  }
};

// A vector of weights holds each lane's first, and then each lane's second.
struct PairDot : DotInLanes {
  static constexpr int kDepth = 2;
  static constexpr int kShift = 0;

  static EF_INLINE void widen(I quads, I& first, I& second) {
    const int8x16_t by_depth =
        vqtbl1q_s8(int8x16_t(quads), uint8x16_t(I{0, 1, 2, 3} * 0x01010101 + 0x0C080400));
    first = I(vmovl_s8(vget_low_s8(by_depth)));
    second = I(vmovl_high_s8(by_depth));
  }
  static EF_INLINE void widen_bytes(I bytes, I& first, I& second) {
    first = I(vmovl_u8(vget_low_u8(uint8x16_t(bytes))));
    second = I(vmovl_high_u8(uint8x16_t(bytes)));
  }

  static EF_INLINE Sum add(Sum sum, RepeatedWord left, I right) {
    const int16x4_t pair = vreinterpret_s16_s32(int32x2_t{left.word, 0});
    const auto weights = int16x8_t(right);
    return vmlal_high_lane_s16(vmlal_lane_s16(sum, vget_low_s16(weights), pair, 0), weights, pair,
                               1);
  }
};

// For processors without QuadDot.
EF_INLINE I add_nibbles(I partial, I nibbles, I activations) {
  const auto a = int8x16_t(nibbles);
  const auto b = int8x16_t(activations);
  const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
  return I(vaddq_s16(int16x8_t(partial), pairs));
}
EF_INLINE I nibble_total(I partial) { return vpaddlq_s16(int16x8_t(partial)); }

}  // namespace edgeflow::EF_ISA

#include "simd/integer_unmasked.h"
