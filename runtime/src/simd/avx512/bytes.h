// What AVX-512 does with bytes, with VNNI or without. The header that includes this one has defined
// kHasVnni, add_pairs and add_quads.
#pragma once

namespace edgeflow::EF_ISA {

constexpr bool kMasksBytes = true;

EF_INLINE __m128i load_quarter(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}
EF_INLINE __mmask64 first_bytes(Index count) { return ~uint64_t{0} >> (kBytes - count); }

EF_INLINE I load_unsigned(const uint8_t* from) {
  return I(_mm512_cvtepu8_epi32(load_quarter(from)));
}
EF_INLINE I load_signed(const int8_t* from) { return I(_mm512_cvtepi8_epi32(load_quarter(from))); }
EF_INLINE F load_float16(const uint16_t* from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}
EF_INLINE I nearest(F x) { return I(_mm512_cvtps_epi32(x)); }

EF_INLINE I load_first_bytes(const void* from, Index count) {
  if (__builtin_constant_p(count) && count == kBytes) return load_bytes(from);
  return I(_mm512_maskz_loadu_epi8(first_bytes(count), from));
}
EF_INLINE I load_first_unsigned(const uint8_t* from, Index count) {
  return I(_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(first_lanes(count), from)));
}
template <int kFirst, int kCount>
EF_INLINE void store_quarters(uint8_t* to, I x, Index count) {
  if (kCount == 4 && __builtin_constant_p(count) && count == kBytes) return store_bytes(to, x);
  auto bytes = __m512i(x);
  if constexpr (kFirst > 0) bytes = _mm512_alignr_epi32(bytes, bytes, 4 * kFirst);
  if constexpr (kCount == 1) {
    _mm_mask_storeu_epi8(to, first_lanes(count), _mm512_castsi512_si128(bytes));
  } else if constexpr (kCount == 2) {
    const auto mask = static_cast<__mmask32>(first_bytes(count));
    _mm256_mask_storeu_epi8(to, mask, _mm512_castsi512_si256(bytes));
  } else {
    _mm512_mask_storeu_epi8(to, first_bytes(count), bytes);
  }
}

class Narrower {
 public:
  EF_INLINE explicit Narrower(ByteRange range)
      : zero_point_(_mm512_set1_epi16(range.zero_point)),
        low_(_mm512_set1_epi8(static_cast<char>(range.low))),
        high_(_mm512_set1_epi8(static_cast<char>(range.high))) {}

  EF_INLINE I operator()(I a, I b, I c, I d) const {
    const I order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return I(_mm512_permutexvar_epi32(__m512i(order), __m512i(from_quads(a, b, c, d))));
  }
  EF_INLINE I from_quads(I a, I b, I c, I d) const {
    const __m512i bytes = _mm512_packus_epi16(
        _mm512_adds_epi16(_mm512_packs_epi32(__m512i(a), __m512i(b)), zero_point_),
        _mm512_adds_epi16(_mm512_packs_epi32(__m512i(c), __m512i(d)), zero_point_));
    return I(_mm512_min_epu8(_mm512_max_epu8(bytes, low_), high_));
  }

 private:
  __m512i zero_point_;
  __m512i low_;
  __m512i high_;
};

EF_INLINE I look_up_bytes(I x, const uint8_t* table) {
  // The table as 128 pairs: a 16-bit index picks a pair, and the lowest bit one of its two.
  const auto pairs_at = [table](__m512i places) EF_LAMBDA {
    const auto half = [&](int first) EF_LAMBDA {
      return _mm512_permutex2var_epi16(_mm512_loadu_si512(table + first), places,
                                       _mm512_loadu_si512(table + first + 64));
    };
    return _mm512_mask_mov_epi16(half(0), _mm512_test_epi16_mask(places, _mm512_set1_epi16(64)),
                                 half(128));
  };
  const auto bytes = __m512i(x);
  const __m512i even = pairs_at(_mm512_srli_epi16(bytes, 1));
  const __m512i odd = pairs_at(_mm512_srli_epi16(bytes, 9));
  constexpr __mmask64 kOddBytes = 0xAAAAAAAAAAAAAAAA;
  return I(_mm512_mask_mov_epi8(_mm512_mask_mov_epi8(even, kOddBytes, _mm512_slli_epi16(odd, 8)),
                                _mm512_test_epi8_mask(bytes, _mm512_set1_epi8(1)),
                                _mm512_mask_mov_epi8(_mm512_srli_epi16(even, 8), kOddBytes, odd)));
}

struct QuadDot {
  using Sum = I;
  static constexpr int kDepth = 4;
  static constexpr int kShift = 0;
  static constexpr bool kSaturates = !kHasVnni;
  static constexpr bool kAlwaysAvailable = true;
  static constexpr bool kSuitsDepthwise = kHasVnni;
  static constexpr int kMostVectors = 4;
  static constexpr int rows_for(int vectors) { return vectors == 4 ? 6 : 8; }
  static EF_INLINE bool available() { return true; }

  // Within each 128 bits, so quarter q of quads[j] holds quarter j of the places in quarter q.
  static EF_INLINE void interleave(const I (&rows)[4], I (&quads)[4]) {
    const __m512i top_low = _mm512_unpacklo_epi8(__m512i(rows[0]), __m512i(rows[1]));
    const __m512i top_high = _mm512_unpackhi_epi8(__m512i(rows[0]), __m512i(rows[1]));
    const __m512i bottom_low = _mm512_unpacklo_epi8(__m512i(rows[2]), __m512i(rows[3]));
    const __m512i bottom_high = _mm512_unpackhi_epi8(__m512i(rows[2]), __m512i(rows[3]));
    quads[0] = I(_mm512_unpacklo_epi16(top_low, bottom_low));
    quads[1] = I(_mm512_unpackhi_epi16(top_low, bottom_low));
    quads[2] = I(_mm512_unpacklo_epi16(top_high, bottom_high));
    quads[3] = I(_mm512_unpackhi_epi16(top_high, bottom_high));
  }
  static EF_INLINE void spread(F (&floats)[4]) {
    EF_UNROLL for (int round = 0; round < 2; ++round) {
      const F a = floats[0];
      const F b = floats[1];
      const F c = floats[2];
      const F d = floats[3];
      floats[0] = _mm512_shuffle_f32x4(a, b, 0x88);
      floats[1] = _mm512_shuffle_f32x4(c, d, 0x88);
      floats[2] = _mm512_shuffle_f32x4(a, b, 0xDD);
      floats[3] = _mm512_shuffle_f32x4(c, d, 0xDD);
    }
  }

  static EF_INLINE Sum start(I x) { return x; }
  static EF_INLINE I total(Sum sum) { return sum; }
  static EF_INLINE Sum add(Sum sum, I left, I right) { return add_quads(sum, left, right); }
};

struct PairDot : QuadDot {
  static constexpr int kDepth = 2;
  static EF_INLINE Sum add(Sum sum, I left, I right) { return add_pairs(sum, left, right); }
  static EF_INLINE void widen(I quads, I& first, I& second) {
    const auto places =
        __m512i(I{0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12} * 0x01010101 + 0x01010000);
    const auto later = __m512i(I(places) + 0x02020202);
    first = I(_mm512_srai_epi16(_mm512_shuffle_epi8(__m512i(quads), places), 8));
    second = I(_mm512_srai_epi16(_mm512_shuffle_epi8(__m512i(quads), later), 8));
  }
  static EF_INLINE void widen_bytes(I bytes, I& first, I& second) {
    first = I(_mm512_cvtepu8_epi16(_mm512_castsi512_si256(__m512i(bytes))));
    second = I(_mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64(__m512i(bytes), 1)));
  }
};

}  // namespace edgeflow::EF_ISA
