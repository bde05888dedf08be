// What a product learns from its weights, once: their sums, and which kernels are exact with them.
#include "kernels/integer/winograd.h"
#include "simd/integer.h"

namespace edgeflow::EF_ISA {
namespace {

EF_INLINE bool all_at_most(I x, int32_t limit) {
  int32_t lanes[kWidth];
  store_bytes(lanes, x);
  bool all = true;
  for (const int32_t lane : lanes) all &= lane <= limit;
  return all;
}

// Sums quads of weights, and notes whether any pair of neighbours would saturate the dot product.
template <typename Dot>
class PairSums {
 public:
  EF_INLINE I add_up(I quads) {
    const I ones = splat_int(0x01010101);
    if constexpr (Dot::kSaturates) {
      const I pairs = add_nibbles(I{}, ones, quads);
      const auto shorts = bits_as<Shorts>(pairs);
      least_ = shorts < least_ ? shorts : least_;
      greatest_ = shorts > greatest_ ? shorts : greatest_;
      return nibble_total(pairs);
    } else if constexpr (Dot::kDepth == 4 && Dot::kAlwaysAvailable) {
      return Dot::total(Dot::add(Dot::start(I{}), ones, quads));
    } else {
      return signed_field(quads, 0, 8) + signed_field(quads, 8, 8) + signed_field(quads, 16, 8) +
             signed_field(quads, 24, 8);
    }
  }

  EF_INLINE bool are_small() const {
    const int limit = largest_exact_pair(Dot{});
    bool small = true;
    for (int i = 0; i < 2 * kWidth; ++i) small &= least_[i] >= -limit && greatest_[i] <= limit;
    return small;
  }

 private:
  using Shorts = VectorOf<int16_t, 2 * kWidth>::Type;

  Shorts least_ = {};
  Shorts greatest_ = {};
};

template <typename Dot>
Encoding encoding_for(bool small_pairs) {
  if constexpr (Dot::kDepth == 4) {
    if (Dot::available() && (small_pairs || !Dot::kSaturates)) {
      return Dot::kShift ? Encoding::kSigned : Encoding::kUnsigned;
    }
  }
  return Encoding::kWide;
}

}  // namespace

Encoding analyze_weights(const int8_t* weights, Index quads, Index columns, int32_t* sums) {
  constexpr int kVectors = kPanelWidth / kWidth;
  PairSums<QuadDot> pairs;
  for (Index column = 0; column < columns; column += kPanelWidth, sums += kPanelWidth) {
    const Index step = 4 * panel_width(column, columns);
    I totals[kVectors] = {};
    for (Index q = 0; q < quads; ++q, weights += step) {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        totals[v] = wrapping_add(totals[v], pairs.add_up(load_bytes(weights + v * kBytes)));
      }
    }
    std::memcpy(sums, totals, sizeof(totals));
  }
  return encoding_for<QuadDot>(pairs.are_small());
}

bool winograd_is_exact(const int8_t* weights, Index quads, Index columns) {
  constexpr int32_t kLargest = (int32_t{1} << 25) / 255;
  for (Index column = 0; column < columns; column += kWidth) {
    const int8_t* from =
        weights + column / kPanelWidth * quads * kQuadBytes + column % kPanelWidth * 4;
    I sides[2] = {};
    for (Index q = 0; q < quads; ++q) {
      EF_UNROLL for (int bit = 0; bit < 32; bit += 8) {
        const I weight = signed_field(load_bytes(from + q * kQuadBytes), bit, 8);
        sides[0] += weight & ~(weight >> 31);
        sides[1] -= weight & (weight >> 31);
      }
    }
    if (!all_at_most(sides[0], kLargest) || !all_at_most(sides[1], kLargest)) return false;
  }
  return true;
}

}  // namespace edgeflow::EF_ISA
