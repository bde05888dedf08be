// Reads the parameters of compressed weights, and finishes their products.
#pragma once

#include "kernels/integer/compressed.h"
#include "simd/integer.h"

namespace edgeflow::EF_ISA {

// A vector of columns of compressed weights.
class Columns {
 public:
  Columns() = default;
  EF_INLINE Columns(const CompressedWeights& weights, Index column)
      : data_(weights.data + column / kPanelWidth * weights.panel_bytes() +
              column % kPanelWidth * (weights.format == CompressedWeights::kFloat16 ? 2 : 4)),
        parameter_(column / kPanelWidth * weights.blocks * kPanelWidth + column % kPanelWidth) {}

  EF_INLINE const uint8_t* data() const { return data_; }

  EF_INLINE F scale(const CompressedWeights& weights, Index block) const {
    const Index at = parameter_ + block * kPanelWidth;
    return weights.float16_scales ? load_float16(static_cast<const uint16_t*>(weights.scales) + at)
                                  : load(static_cast<const float*>(weights.scales) + at);
  }

  // What the stored fields hold for 0.
  EF_INLINE F zero_point(const CompressedWeights& weights, Index block) const {
    const F bias = splat(weights.format == CompressedWeights::kInt4 ? 8.0F : 0.0F);
    if (!weights.zero_points) return bias;
    return load_float16(weights.zero_points + parameter_ + block * kPanelWidth) + bias;
  }

 private:
  const uint8_t* data_ = nullptr;
  Index parameter_ = 0;
};

// Of the vectors of a tile, those that start a panel fetch the panels that come next.
EF_INLINE constexpr bool prefetches_vector(int vector) {
  return tuning::kPrefetchesCompressed && vector * kWidth % kPanelWidth == 0;
}

EF_INLINE F bias_at(const Epilogue& epilogue, Index column, Index end_column) {
  if (!epilogue.bias) return zero();
  return load_first(epilogue.bias + column, lesser(end_column - column, kWidth));
}

EF_INLINE void store_with_residual(F sum, const Epilogue& epilogue, Index place, Index lanes,
                                   float* out) {
  if (epilogue.residual) sum += load_first(epilogue.residual + place, lanes);
  store_first(out + place, sum, lanes);
}

}  // namespace edgeflow::EF_ISA
