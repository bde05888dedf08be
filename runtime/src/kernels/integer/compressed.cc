#include "kernels/integer/block_parameters.h"
#include "kernels/tile_columns.h"
#include "kernels/widening.h"

namespace edgeflow::EF_ISA {
namespace {

using Format = CompressedWeights::Format;

// Calls visit(row, vector, floats) down the rows of kVectors vectors of columns.
template <Format kFormat, int kVectors, typename Visit>
EF_INLINE void each_row(const CompressedWeights& weights, Index column, const Visit& visit) {
  const Index depth = weights.depth;
  Columns columns[kVectors];
  EF_UNROLL for (int v = 0; v < kVectors; ++v) columns[v] = Columns(weights, column + v * kWidth);
  // The same rows of the columns that come next.
  const Index ahead = kPanelsOf<kVectors> * weights.panel_bytes();
  if constexpr (kFormat == Format::kFloat16) {
    for (Index row = 0; row < depth; ++row) {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        const uint8_t* from = columns[v].data() + row * 2 * kPanelWidth;
        if (prefetches_vector(v)) prefetch(from, ahead);
        visit(row, v, load_float16(reinterpret_cast<const uint16_t*>(from)));
      }
    }
  } else {
    constexpr int kRows = kFormat == Format::kInt8 ? 4 : 8;
    Index steps[kVectors];
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      steps[v] = kFormat == Format::kInt8 ? 4 * panel_width(column + v * kWidth, weights.columns)
                                          : kQuadBytes;
    }
    for (Index block = 0, row = 0; row < depth; ++block) {
      F scales[kVectors];
      F zero_points[kVectors];
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        scales[v] = columns[v].scale(weights, block);
        zero_points[v] = columns[v].zero_point(weights, block);
      }
      for (const Index end = lesser(row + weights.block, depth); row < end; row += kRows) {
        I words[kVectors];
        EF_UNROLL for (int v = 0; v < kVectors; ++v) {
          const uint8_t* from = columns[v].data() + row / kRows * steps[v];
          if (prefetches_vector(v)) prefetch(from, ahead);
          words[v] = load_bytes(from);
        }
        EF_UNROLL for (int j = 0; j < kRows; ++j) {
          if (row + j >= end) break;
          EF_UNROLL for (int v = 0; v < kVectors; ++v) {
            const I field = kFormat == Format::kInt8 ? signed_field(words[v], j % 4 * 8, 8)
                                                     : words[v] >> (j % 4 * 8 + j / 4 * 4) & 15;
            visit(row + j, v, (to_float(field) - zero_points[v]) * scales[v]);
          }
        }
      }
    }
  }
}

// Row k goes to `to + k * step`.
template <Format kFormat>
void widen_vector(const CompressedWeights& weights, Index column, float* to, Index step, int lane) {
  each_row<kFormat, 1>(weights, column, [=](Index row, int /*vector*/, F x) EF_LAMBDA {
    if (lane < 0) return store(to + row * step, x);
    float lanes[kWidth];
    store(lanes, x);
    to[row * step] = lanes[lane];
  });
}

template <Format kFormat, int kVectors>
void multiply_vectors(const float* row, const CompressedWeights& weights, const Epilogue& epilogue,
                      Index column, Index end_column, float* out) {
  F sums[kVectors];
  EF_UNROLL for (int v = 0; v < kVectors; ++v) {
    sums[v] = bias_at(epilogue, column + v * kWidth, end_column);
  }
  each_row<kFormat, kVectors>(weights, column, [&](Index k, int v, F x) EF_LAMBDA {
    sums[v] = fma(splat(row[k]), x, sums[v]);
  });
  EF_UNROLL for (int v = 0; v < kVectors; ++v, column += kWidth) {
    store_with_residual(sums[v], epilogue, column, lesser(end_column - column, kWidth), out);
  }
}

using tuning::kChains;

struct FormatKernels {
  decltype(&widen_vector<Format::kInt8>) widen;
  decltype(&multiply_vectors<Format::kInt8, 1>) multiply_one;
  decltype(multiply_one) multiply_several;
};

template <Format kFormat>
constexpr FormatKernels kKernelsOf = {widen_vector<kFormat>, multiply_vectors<kFormat, 1>,
                                      multiply_vectors<kFormat, kChains>};
constexpr FormatKernels kKernels[] = {kKernelsOf<Format::kFloat16>, kKernelsOf<Format::kInt8>,
                                      kKernelsOf<Format::kInt4>};

}  // namespace

void widen_float16(const uint16_t* from, Index count, float* out) {
  Index i = 0;
  for (; i + kWidth <= count; i += kWidth) store(out + i, load_float16(from + i));
  if (i == count) return;
  uint16_t last[kWidth] = {};
  std::memcpy(last, from + i, (count - i) * sizeof(uint16_t));
  store_first(out + i, load_float16(last), count - i);
}

void widen_panels(const CompressedWeights& weights, Index first_column, Index end_column,
                  float* panels) {
  for (Index at = 0; at < round_up(end_column - first_column, kPanelWidth); at += kWidth) {
    float* to = panels + at / kPanelWidth * weights.depth * kPanelWidth + at % kPanelWidth;
    kKernels[weights.format].widen(weights, first_column + at, to, kPanelWidth, -1);
  }
}

void widen_column(const CompressedWeights& weights, Index column, float* out) {
  const auto lane = static_cast<int>(column % kWidth);
  kKernels[weights.format].widen(weights, column - lane, out, 1, lane);
}

void multiply_row(const float* row, const CompressedWeights& weights, const Epilogue& epilogue,
                  Index first_column, Index end_column, float* out) {
  const FormatKernels& kernels = kKernels[weights.format];
  Index column = first_column;
  for (; column + Index{kChains - 1} * kWidth < end_column; column += Index{kChains} * kWidth) {
    kernels.multiply_several(row, weights, epilogue, column, end_column, out);
  }
  for (; column < end_column; column += kWidth) {
    kernels.multiply_one(row, weights, epilogue, column, end_column, out);
  }
  if (epilogue.activation.kind == ActivationKind::kNone) return;
  out += first_column;
  activate(epilogue.activation, out, out, 1, end_column - first_column, 0);
}

}  // namespace edgeflow::EF_ISA
