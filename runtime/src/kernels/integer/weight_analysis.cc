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
  I least = {};
  I greatest = {};
  for (Index column = 0; column < columns; column += kPanelWidth, sums += kPanelWidth) {
    const Index step = 4 * panel_width(column, columns);
    I totals[kVectors] = {};
    for (Index q = 0; q < quads; ++q, weights += step) {
      for (int v = 0; v < kVectors; ++v) {
        const I x = load_bytes(weights + v * kBytes);
        EF_UNROLL for (int bit = 0; bit < 32; bit += 16) {
          const I pair = signed_field(x, bit, 8) + signed_field(x, bit + 8, 8);
          totals[v] = wrapping_add(totals[v], pair);
          least = pair < least ? pair : least;
          greatest = pair > greatest ? pair : greatest;
        }
      }
    }
    std::memcpy(sums, totals, sizeof(totals));
  }
  return encoding_for<QuadDot>(all_at_most(-least, 128) && all_at_most(greatest, 128));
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
