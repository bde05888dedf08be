// What AVX2 does with bytes, apart from multiplying them. See simd/integer.h.
#pragma once

namespace edgeflow::EF_ISA {

EF_INLINE __m128i load_half(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}

EF_INLINE I load_unsigned(const uint8_t* from) {
  return I(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
}
EF_INLINE I load_signed(const int8_t* from) {
  return I(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
}
EF_INLINE F load_float16(const uint16_t* from) { return _mm256_cvtph_ps(load_half(from)); }
EF_INLINE I nearest(F x) { return I(_mm256_cvtps_epi32(x)); }

class Narrower {
 public:
  EF_INLINE explicit Narrower(ByteRange range)
      : zero_point_(_mm256_set1_epi16(range.zero_point)),
        low_(_mm256_set1_epi8(static_cast<char>(range.low))),
        high_(_mm256_set1_epi8(static_cast<char>(range.high))) {}

  EF_INLINE I operator()(I a, I b, I c, I d) const {
    const I order = {0, 4, 1, 5, 2, 6, 3, 7};
    return I(_mm256_permutevar8x32_epi32(__m256i(from_quads(a, b, c, d)), __m256i(order)));
  }
  EF_INLINE I from_quads(I a, I b, I c, I d) const {
    const __m256i bytes = _mm256_packus_epi16(
        _mm256_adds_epi16(_mm256_packs_epi32(__m256i(a), __m256i(b)), zero_point_),
        _mm256_adds_epi16(_mm256_packs_epi32(__m256i(c), __m256i(d)), zero_point_));
    return I(_mm256_min_epu8(_mm256_max_epu8(bytes, low_), high_));
  }

 private:
  __m256i zero_point_;
  __m256i low_;
  __m256i high_;
};

EF_INLINE I look_up_bytes(I x, const uint8_t* table) {
  // A shuffle gives 0 where the index has its top bit set, which only these sixteen's lack.
  __m256i found = {};
  auto places = __m256i(x);
  EF_UNROLL for (int first = 0; first < 256; first += 16) {
    found |= _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_half(table + first)),
                                 _mm256_adds_epu8(places, _mm256_set1_epi8(0x70)));
    places = _mm256_sub_epi8(places, _mm256_set1_epi8(16));
  }
  return I(found);
}

// PairDot::widen.
EF_INLINE void widen_quads(I quads, I& first, I& second) {
  const I places = I{0, 4, 8, 12, 0, 4, 8, 12} * 0x01010101 + 0x01010000;
  first = I(_mm256_srai_epi16(_mm256_shuffle_epi8(__m256i(quads), __m256i(places)), 8));
  second =
      I(_mm256_srai_epi16(_mm256_shuffle_epi8(__m256i(quads), __m256i(places + 0x02020202)), 8));
}

// PairDot::widen_bytes.
EF_INLINE void widen_halves(I bytes, I& first, I& second) {
  first = I(_mm256_cvtepu8_epi16(_mm256_castsi256_si128(__m256i(bytes))));
  second = I(_mm256_cvtepu8_epi16(_mm256_extracti128_si256(__m256i(bytes), 1)));
}

}  // namespace edgeflow::EF_ISA

#include "simd/integer_unmasked.h"
