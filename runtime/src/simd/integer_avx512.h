// AVX-512 with VNNI. A processor that lacks VNNI runs the AVX2 kernels. See integer.h.
#pragma once

namespace edgeflow::avx512 {

EF_INLINE __m128i load_quarter(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}
EF_INLINE __mmask64 first_bytes(Index count) {
  return count < kBytes ? (uint64_t{1} << count) - 1 : ~uint64_t{0};
}

EF_INLINE I load_unsigned(const uint8_t* from) {
  return I(_mm512_cvtepu8_epi32(load_quarter(from)));
}
EF_INLINE I load_signed(const int8_t* from) { return I(_mm512_cvtepi8_epi32(load_quarter(from))); }
EF_INLINE F load_float16(const uint16_t* from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}
EF_INLINE I nearest(F x) { return I(_mm512_cvtps_epi32(x)); }

EF_INLINE I load_first_bytes(const void* from, Index count) {
  return I(_mm512_maskz_loadu_epi8(first_bytes(count), from));
}
EF_INLINE I load_first_unsigned(const uint8_t* from, Index count) {
  return I(_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(first_lanes(count), from)));
}
template <int kFirst, int kCount>
EF_INLINE void store_quarters(uint8_t* to, I x, Index count) {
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
    const __m512i bytes = _mm512_packus_epi16(
        _mm512_adds_epi16(_mm512_packs_epi32(__m512i(a), __m512i(b)), zero_point_),
        _mm512_adds_epi16(_mm512_packs_epi32(__m512i(c), __m512i(d)), zero_point_));
    const I order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return I(_mm512_permutexvar_epi32(__m512i(order),
                                      _mm512_min_epu8(_mm512_max_epu8(bytes, low_), high_)));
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
  static constexpr bool kSaturates = false;
  static constexpr bool kSuitsDepthwise = true;
  static constexpr int kMostVectors = 4;
  static constexpr int rows_for(int vectors) { return vectors == 4 ? 6 : 8; }
  static EF_INLINE bool available() { return true; }

  template <int kRows>
  static EF_INLINE I interleave(const uint8_t* const* rows) {
    const auto places =
        __m512i(I{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * 0x01010101);
    __m512i words = _mm512_shuffle_epi8(_mm512_broadcast_i32x4(load_quarter(rows[0])), places);
    EF_UNROLL for (int j = 1; j < kRows; ++j) {
      words = _mm512_mask_shuffle_epi8(words, __mmask64{0x1111111111111111} << j,
                                       _mm512_broadcast_i32x4(load_quarter(rows[j])), places);
    }
    return I(words);
  }

  static EF_INLINE Sum start(I x) { return x; }
  static EF_INLINE I total(Sum sum) { return sum; }
  // With the intrinsic, GCC 12 copies every sum to another register and back.
  static EF_INLINE Sum add(Sum sum, I left, I right) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
    return sum;
  }
};
using PairDot = QuadDot;

EF_INLINE I add_nibbles(I partial, I nibbles, I activations) {
  return QuadDot::add(partial, nibbles, activations);
}
EF_INLINE I nibble_total(I partial) { return partial; }

}  // namespace edgeflow::avx512
