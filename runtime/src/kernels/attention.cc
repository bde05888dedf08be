#include "kernels/attention.h"

#include "simd/integer.h"
#include "simd/softmax.h"

namespace edgeflow::EF_ISA {
namespace {

// Queries whose sums fill the registers.
constexpr int kGroupRows = tuning::product_rows(tuning::kProductVectors);

// out (+)= left @ right, where `right` is in a tile. It makes both the scores and the sums.
struct TileProduct {
  const float* left;
  Index left_step;
  const char* right;
  Index right_step;
  // The tile that is read next. It is fetched meanwhile, in memory's order.
  const char* next_right;
  Index inner;
  Index columns;  // a multiple of kTilePositions
  float* out;
  Index out_step;
  bool accumulates;
};

EF_INLINE F load_element(const float* from) { return load(from); }
EF_INLINE F load_element(const uint16_t* from) { return load_float16(from); }

// Each result is one chain of multiply-adds, so the number of rows does not change it.
template <typename Element, int kRows>
void multiply_tile(const TileProduct& product) {
  // Few rows leave registers for more columns, and need them to hide the multiply-add's latency.
  constexpr int kVectors =
      lesser(tuning::kProductVectors * (2 * kRows <= kGroupRows ? 2 : 1), kTilePositions / kWidth);
  constexpr Index kColumns = Index{kVectors} * kWidth;
  constexpr Index kLineElements = kCacheLine / sizeof(Element);
  const auto* next = reinterpret_cast<const Element*>(product.next_right);
  for (Index column = 0; column < product.columns; column += kColumns) {
    float* out = product.out + column;
    F sums[kRows][kVectors];
    EF_UNROLL for (int row = 0; row < kRows; ++row) {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[row][v] =
            product.accumulates ? load(out + row * product.out_step + v * kWidth) : zero();
      }
    }
    const auto* right = reinterpret_cast<const Element*>(product.right) + column;
    for (Index k = 0; k < product.inner; ++k) {
      if constexpr (tuning::kPrefetchesInTiles) {
        EF_UNROLL for (Index i = 0; i < kColumns; i += kLineElements) __builtin_prefetch(next + i);
      }
      const auto add = [&](int row, int v) EF_LAMBDA {
        const F factor = splat(product.left[row * product.left_step + k]);
        sums[row][v] = fma(factor, load_element(right + v * kWidth), sums[row][v]);
      };
      // The inner loop's operands stay in registers, so it goes along the shorter side.
      EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
        if constexpr (kRows < kVectors) {
          add(i % kRows, i / kRows);
        } else {
          add(i / kVectors, i % kVectors);
        }
      }
      right += product.right_step;
      next += kColumns;
    }
    EF_UNROLL for (int row = 0; row < kRows; ++row) {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        store(out + row * product.out_step + v * kWidth, sums[row][v]);
      }
    }
  }
}

template <int kRows = kGroupRows>
EF_INLINE void multiply_rows(const TileProduct& product, Index rows, bool is_float16) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_rows<kRows - 1>(product, rows, is_float16);
  }
  (is_float16 ? multiply_tile<uint16_t, kRows> : multiply_tile<float, kRows>)(product);
}

// Turns a query's scores into weights.
void weigh(float* scores, Index count, float cap, const float* mask, Gathered& out) {
  if (cap != 0 || mask) {
    each_vector(count, [=](Index i, auto lanes) EF_LAMBDA {
      F score = lanes.load(scores + i);
      if (cap != 0) score = tanh(score) * cap;
      lanes.store(scores + i, mask ? score + lanes.load(mask + i) : score);
    });
  }
  out.peak = largest_of(scores, count);
  out.total_weight = exponentiate(scores, scores, count, out.peak == -kInfinity ? 0 : out.peak, 1);
}

// As attend_span, for up to kGroupRows queries from `first_row` on.
void attend_group(const HeadTiles& keys, const HeadTiles& values, const QueryBand& band,
                  Index first_row, Index span, Gathered* out) {
  const Index rows = lesser(band.rows - first_row, kGroupRows);
  const Index out_step = Gathered::step(values.depth);
  const Index origin = span * kSpanPositions;
  // Positions count from the span's start here.
  const auto in_span = [=](Index position) {
    return clamped(position - origin, 0, kSpanPositions);
  };
  const Index first = in_span(band.first[first_row]);
  const Index end = in_span(band.end[first_row + rows - 1]);
  if (first >= end) {
    for (Index row = 0; row < rows; ++row) out[row * out_step].total_weight = 0;
    return;
  }
  const auto tile_at = [=](const HeadTiles& tiles, Index position) {
    return tiles.first + (origin + position) / kTilePositions * tiles.step;
  };
  alignas(kCacheLine) float scores[kGroupRows][kSpanPositions];

  TileProduct product = {};
  product.left = band.queries + first_row * keys.depth;
  product.left_step = product.inner = keys.depth;
  product.right_step = product.columns = kTilePositions;
  product.out_step = kSpanPositions;
  for (Index at = first - first % kTilePositions; at < end; at += kTilePositions) {
    const Index next = at + kTilePositions;
    product.right = tile_at(keys, at);
    product.next_right = next < end ? tile_at(keys, next) : tile_at(values, first);
    product.out = scores[0] + at;
    multiply_rows(product, rows, keys.is_float16);
  }

  for (Index row = 0; row < rows; ++row) {
    const Index own_first = in_span(band.first[first_row + row]);
    const Index own_end = in_span(band.end[first_row + row]);
    const float* mask = own_first < own_end ? band.masks[first_row + row] : nullptr;
    weigh(scores[row] + own_first, own_end - own_first, band.cap,
          mask ? mask + origin + own_first : nullptr, out[row * out_step]);
    // What only the group's other queries see has no weight.
    for (Index i = first; i < own_first; ++i) scores[row][i] = 0;
    for (Index i = own_end; i < end; ++i) scores[row][i] = 0;
  }

  const Index row_bytes = values.depth * (values.is_float16 ? 2 : 4);
  const bool is_last_span = band.end[band.rows - 1] <= origin + kSpanPositions;
  product.left_step = kSpanPositions;
  product.right_step = values.depth;
  product.columns = round_up(values.depth, kTilePositions);
  product.out = out->sum();
  product.out_step = out_step * Index{sizeof(Gathered) / sizeof(float)};
  for (Index at = first; at < end; at += product.inner) {
    const Index next = lesser(round_up(at + 1, kTilePositions), end);
    product.left = scores[0] + at;
    product.right = product.next_right = tile_at(values, at) + at % kTilePositions * row_bytes;
    if (next < end) {
      product.next_right = tile_at(values, next);
    } else if (!is_last_span) {
      product.next_right = tile_at(keys, kSpanPositions);
    }
    product.inner = next - at;
    multiply_rows(product, rows, values.is_float16);
    product.accumulates = true;
  }
}

// The bits of the nearest float16, in the low half of each lane.
EF_INLINE I float16_bits(F x) {
  constexpr int32_t kExponentBits = 0x7F800000;
  constexpr int32_t kQuietNan = 0x7E00;
  // 65536 is the first number that float16's exponent cannot hold, and gives its infinity.
  const F size = at_most(absolute(x), splat(65536.0F));
  const F power = at_least(bits_as<F>(bits_as<I>(size) & kExponentBits), splat(0x1p-14F));
  // Adding this rounds away the 13 bits that float16 lacks, and leaves the rest at the bottom.
  const F rounder = power * 0x1p13F;
  const I significand = bits_as<I>(size + rounder) - bits_as<I>(rounder);
  const I exponent = (bits_as<I>(power) >> 23) - (127 - 14);
  const I sign = (bits_as<I>(x) >> 16) & 0x8000;
  return x != x ? splat_int(kQuietNan) : (exponent * 1024 + significand) | sign;
}

}  // namespace

void rotate_head(const float* from, Index depth, const Rotation& rotation, float scale, float* to) {
  const Index pairs = rotation.pairs;
  if (rotation.interleaved) {
    for (Index i = 0; i < pairs; ++i) {
      const float x = from[2 * i];
      const float y = from[2 * i + 1];
      to[2 * i] = (x * rotation.cosines[i] - y * rotation.sines[i]) * scale;
      to[2 * i + 1] = (y * rotation.cosines[i] + x * rotation.sines[i]) * scale;
    }
  } else {
    each_vector(pairs, [&](Index i, auto lanes) EF_LAMBDA {
      const F x = lanes.load(from + i);
      const F y = lanes.load(from + pairs + i);
      const F cosine = lanes.load(rotation.cosines + i);
      const F sine = lanes.load(rotation.sines + i);
      lanes.store(to + i, (x * cosine - y * sine) * scale);
      lanes.store(to + pairs + i, (y * cosine + x * sine) * scale);
    });
  }
  const Index turned = 2 * pairs;
  each_vector(depth - turned, [=](Index i, auto lanes) EF_LAMBDA {
    lanes.store(to + turned + i, lanes.load(from + turned + i) * scale);
  });
}

void narrow_float16(const float* from, Index count, uint16_t* to, Index step) {
  for (Index i = 0; i < count; i += kWidth) {
    const Index left = lesser(count - i, kWidth);
    const I bits = float16_bits(load_first(from + i, left));
    int32_t lanes[kWidth];
    std::memcpy(lanes, &bits, sizeof(lanes));
    for (Index j = 0; j < left; ++j) to[(i + j) * step] = static_cast<uint16_t>(lanes[j]);
  }
}

void attend_span(const HeadTiles& keys, const HeadTiles& values, const QueryBand& band, Index span,
                 Gathered* out) {
  for (Index row = 0; row < band.rows; row += kGroupRows) {
    attend_group(keys, values, band, row, span, out + row * Gathered::step(values.depth));
  }
}

void merge_span(Gathered* span, Index rows, Index depth, Gathered* so_far) {
  const Index step = Gathered::step(depth);
  for (Index row = 0; row < rows; ++row, span += step, so_far += step) {
    if (span->total_weight == 0) continue;
    const float old_peak = so_far->total_weight == 0 ? -kInfinity : so_far->peak;
    so_far->peak = old_peak > span->peak ? old_peak : span->peak;
    const F old_factor = exp_of_negative(splat(old_peak - so_far->peak));
    const F new_factor = exp_of_negative(splat(span->peak - so_far->peak));
    const auto merged = [=](F old, F added)
                            EF_LAMBDA { return fma(added, new_factor, old * old_factor); };
    store_first(&so_far->total_weight,
                merged(splat(so_far->total_weight), splat(span->total_weight)), 1);
    for (Index i = 0; i < depth; i += kWidth) {
      store(so_far->sum() + i, merged(load(so_far->sum() + i), load(span->sum() + i)));
    }
  }
}

}  // namespace edgeflow::EF_ISA
