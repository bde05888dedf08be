// int8 activations times int4 weights, both with a scale for each block of the depth.
#include "kernels/integer/block_parameters.h"

namespace edgeflow::EF_ISA {
namespace {

constexpr int kMostRows = tuning::kInt4Rows;
constexpr int kMostVectors = tuning::kInt4Vectors;
// A word of weights holds eight rows.
constexpr int kGroupWords = kGroupSize / 8;

// With kByQuads it uses a QuadDot that is signed on both sides.
template <int kRows, int kVectors, bool kByQuads>
void multiply_tile(const BlockProduct& product, Index row, Index column, Index end_column) {
  const CompressedWeights weights = product.weights;
  const Index groups = weights.depth / kGroupSize;
  const int8_t* left = product.left + row * weights.depth;
  const GroupTerms* terms = product.terms + row * groups;
  const Index ahead = divide_up(Index{kVectors} * kWidth, kPanelWidth) * weights.panel_bytes();
  Columns columns[kVectors];
  F sums[kRows][kVectors];
  EF_UNROLL for (int v = 0; v < kVectors; ++v) {
    columns[v] = Columns(weights, column + v * kWidth);
    const F bias = bias_at(product.epilogue, column + v * kWidth, end_column);
    EF_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = bias;
  }

  for (Index group = 0, block = 0, used = 0; group < groups; ++group, left += kGroupSize) {
    I partials[kRows][kVectors] = {};
    EF_UNROLL for (int word = 0; word < kGroupWords; ++word) {
      EF_UNROLL for (int half = 0; half < 2; ++half) {
        I nibbles[kVectors];
        EF_UNROLL for (int v = 0; v < kVectors; ++v) {
          const uint8_t* from = columns[v].data() + (group * kGroupWords + word) * kQuadBytes;
          if (!half && prefetches_vector(v)) prefetch(from, ahead);
          nibbles[v] = load_bytes(from) >> (4 * half) & 0x0F0F0F0F;
        }
        EF_UNROLL for (int r = 0; r < kRows; ++r) {
          const RepeatedWord x = splat_word(left + r * weights.depth + 8 * word + 4 * half);
          EF_UNROLL for (int v = 0; v < kVectors; ++v) {
            if constexpr (kByQuads) {
              partials[r][v] = QuadDot::add(partials[r][v], x, nibbles[v]);
            } else {
              partials[r][v] = add_nibbles(partials[r][v], nibbles[v], x);
            }
          }
        }
      }
    }
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      const F scale = columns[v].scale(weights, block);
      const F shift = -columns[v].zero_point(weights, block);
      EF_UNROLL for (int r = 0; r < kRows; ++r) {
        const GroupTerms& own = terms[r * groups + group];
        const I total = kByQuads ? partials[r][v] : nibble_total(partials[r][v]);
        const F whole = fma(shift, splat(own.sum), to_float(total));
        sums[r][v] = fma(whole, scale * own.scale, sums[r][v]);
      }
    }
    used += kGroupSize;
    if (used < weights.block) continue;
    used = 0;
    ++block;
  }

  EF_UNROLL for (int r = 0; r < kRows; ++r) {
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Index at = column + v * kWidth;
      store_with_residual(sums[r][v], product.epilogue, (row + r) * product.out_step + at,
                          lesser(end_column - at, kWidth), product.out);
    }
  }
}

template <int kVectors, bool kByQuads = QuadDot::kDepth == 4 && QuadDot::kShift != 0>
void multiply_strip(const BlockProduct& product, Index column, Index end_column) {
  if constexpr (kByQuads) {
    if (!QuadDot::available()) return multiply_strip<kVectors, false>(product, column, end_column);
  }
  Index row = 0;
  for (; row + kMostRows <= product.rows; row += kMostRows) {
    multiply_tile<kMostRows, kVectors, kByQuads>(product, row, column, end_column);
  }
  for (; row < product.rows; ++row) {
    multiply_tile<1, kVectors, kByQuads>(product, row, column, end_column);
  }
}

}  // namespace

void find_group_terms(const int8_t* left, const float* scales, Index block, Index groups,
                      GroupTerms* terms) {
  for (Index group = 0; group < groups; ++group, left += kGroupSize) {
    int32_t sum = 0;
    for (Index i = 0; i < kGroupSize; ++i) sum += left[i];
    terms[group] = {scales[group * kGroupSize / block], static_cast<float>(sum)};
  }
}

void multiply_blocks(const BlockProduct& product, Index first_column, Index end_column) {
  Index column = first_column;
  for (; column + Index{kMostVectors - 1} * kWidth < end_column;
       column += Index{kMostVectors} * kWidth) {
    multiply_strip<kMostVectors>(product, column, end_column);
  }
  if (column < end_column) multiply_strip<1>(product, column, end_column);
  if (product.epilogue.activation.kind == ActivationKind::kNone) return;
  float* out = product.out + first_column;
  activate(product.epilogue.activation, out, out, product.rows, end_column - first_column,
           product.out_step);
}

}  // namespace edgeflow::EF_ISA
