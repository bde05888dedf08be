#include "kernels/integer/product.h"

#include <type_traits>

#include "kernels/integer/unrolled.h"
#include "kernels/tile_columns.h"
#include "simd/integer.h"

namespace edgeflow::EF_ISA {
namespace {

struct Strip;
using Finish = void (*)(const Strip& strip, I* sums, Index row, Index rows);

// The columns that one tile covers.
struct Strip {
  const IntegerProduct& product;
  Index column;
  Index columns;
  const int8_t* weights;
  // In the last of its panels, which may be a narrow one.
  Index quad_step;
  // Null for none.
  const int32_t* starts;
  // Null where the tile rounds its sums to bytes itself, which is the common case.
  Finish finish;
  F scales[4];

  EF_INLINE Index place(Index row) const { return row * product.out_step + column; }
};

// A tile is as wide as its columns need, so only its last vector is ever partial. But where there
// is only the widest tile, its last few vectors may be empty.
template <int kVectors>
EF_INLINE Index lanes_of(Index columns, int vector) {
  static_assert(tuning::kSpecializes || kWidth == 1);
  if (!tuning::kSpecializes) return vector < columns;
  return vector + 1 < kVectors ? kWidth : (columns - 1) % kWidth + 1;
}

template <int kRows, int kVectors>
EF_INLINE void store_rows(const I (&values)[kRows * kVectors], const Narrower& narrow, uint8_t* out,
                          Index out_step, Index columns) {
  // The rows that one vector of bytes holds.
  constexpr int kTogether = 4 / kVectors;
  unrolled<divide_up(kRows, kTogether)>([&](auto group) EF_LAMBDA {
    constexpr int kFirst = decltype(group)::value * kTogether;
    const auto at = [&](int i) EF_LAMBDA {
      return values[lesser(kFirst * kVectors + i, kRows * kVectors - 1)];
    };
    const I bytes = narrow(at(0), at(1), at(2), at(3));
    unrolled<lesser(kTogether, kRows - kFirst)>([&](auto r) EF_LAMBDA {
      store_quarters<decltype(r)::value * kVectors, kVectors>(out + (kFirst + r) * out_step, bytes,
                                                              columns);
    });
  });
}

// Subtracts from each sum its column's zero point times its row's sum.
void subtract_zero_points(const Strip& strip, I* sums, Index row, Index rows, int vectors) {
  const IntegerProduct& product = strip.product;
  for (int v = 0; v < vectors; ++v) {
    const I zero_points = load_signed(product.weight_zero_points + strip.column + v * kWidth);
    for (Index r = 0; r < rows; ++r) {
      const I excess = wrapping_multiply(-zero_points, splat_int(product.row_sums[row + r]));
      sums[r * vectors + v] = wrapping_add(sums[r * vectors + v], excess);
    }
  }
}

template <int kVectors, typename Value>
EF_INLINE void round_rows(const Strip& strip, const I* sums, Index row, Index rows,
                          const Value& value) {
  const Narrower narrow(strip.product.bytes.range);
  const Index columns = strip.columns;
  const Index out_step = strip.product.out_step;
  uint8_t* const out = strip.product.bytes.out;
  F scales[kVectors];
  EF_UNROLL for (int v = 0; v < kVectors; ++v) scales[v] = strip.scales[v];
  Index place = strip.place(row);
  const auto round = [&](auto together) EF_LAMBDA {
    constexpr int kRows = decltype(together)::value;
    for (; rows >= kRows; rows -= kRows, sums += kRows * kVectors, place += kRows * out_step) {
      I values[kRows * kVectors] = {};
      EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
        const int v = i % kVectors;
        const Index lanes = lanes_of<kVectors>(columns, v);
        if (!lanes) continue;
        const Index at = place + i / kVectors * out_step + v * kWidth;
        values[i] = nearest(value(to_float(sums[i]) * scales[v], at, lanes));
      }
      store_rows<kRows, kVectors>(values, narrow, out + place, out_step, columns);
    }
  };
  if constexpr (kVectors <= 2) round(std::integral_constant<int, 4 / kVectors>{});
  round(std::integral_constant<int, 1>{});
}

template <int kVectors>
void finish_bytes(const Strip& strip, I* sums, Index row, Index rows) {
  if (strip.product.weight_zero_points) subtract_zero_points(strip, sums, row, rows, kVectors);
  const ByteResults results = strip.product.bytes;
  const Index ahead = rows * strip.product.out_step;
  const auto bounded = [&](F x) EF_LAMBDA {
    return clamp(x, splat(results.first_low), splat(results.first_high));
  };
  const auto residual = [&](Index place, Index lanes) EF_LAMBDA {
    const I other = load_first_unsigned(results.residual + place, lanes);
    if (tuning::kPrefetchesResidual) prefetch(results.residual + place, ahead);
    return to_float(other - results.residual_zero_point) * results.residual_scale;
  };
  if (tuning::kSpecializes && results.residual && results.first_scale != 0) {
    return round_rows<kVectors>(
        strip, sums, row, rows, [&](F x, Index place, Index lanes) EF_LAMBDA {
          return round_even(bounded(x)) * results.first_scale + residual(place, lanes);
        });
  }
  round_rows<kVectors>(strip, sums, row, rows, [&](F x, Index place, Index lanes) EF_LAMBDA {
    if (!results.residual) return x;
    x = bounded(x);
    if (!tuning::kSpecializes && results.first_scale != 0) {
      x = to_float(nearest(x)) * results.first_scale;
    }
    return x + residual(place, lanes);
  });
}

template <int kVectors>
void finish_floats(const Strip& strip, I* sums, Index first, Index rows) {
  const IntegerProduct& product = strip.product;
  if (product.weight_zero_points) subtract_zero_points(strip, sums, first, rows, kVectors);
  const FloatResults& results = product.floats;
  const Index columns = strip.columns;
  const Index out_step = product.out_step;
  const int32_t shift = shift_of(product.encoding);
  const bool has_bias = results.epilogue.bias;
  const Activation& activation = results.epilogue.activation;
  const bool clamps = activation.kind == ActivationKind::kClamp;
  const F low = splat(activation.alpha);
  const F high = splat(activation.beta);
  I column_sums[kVectors];
  F scales[kVectors];
  F bias[kVectors] = {};
  EF_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Index column = strip.column + v * kWidth;
    const Index lanes = lanes_of<kVectors>(columns, v);
    column_sums[v] = load_bytes(product.column_terms + column);
    scales[v] = strip.scales[v];
    if (has_bias && lanes) bias[v] = load_first(results.epilogue.bias + column, lanes);
  }
  const Index period = results.rows_per_scale;
  const Index row = results.first_row + first;
  const Index parameter = period == 1 ? row : row < period ? 0 : row / period;
  const float* row_scale = results.scales + parameter;
  const uint8_t* zero_point = results.zero_points + parameter;
  Index sharing = (parameter + 1) * period - row;
  float* const out = results.out + strip.place(first);
  const float* residual = results.epilogue.residual;
  if (residual) residual += strip.place(first);
  for (Index r = 0; r < rows; ++r, sums += kVectors) {
    const I offset = splat_int(shift - *zero_point);
    const F scale = splat(*row_scale);
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Index lanes = lanes_of<kVectors>(columns, v);
      if (!lanes) break;
      const I sum = wrapping_add(sums[v], wrapping_multiply(offset, column_sums[v]));
      F x = to_float(sum) * (scales[v] * scale);
      if (has_bias) x += bias[v];
      if (residual) x += load_first(residual + r * out_step + v * kWidth, lanes);
      if (clamps) x = clamp(x, low, high);
      store_first(out + r * out_step + v * kWidth, x, lanes);
    }
    if (--sharing) continue;
    sharing = period;
    ++row_scale;
    ++zero_point;
  }
  if (activation.kind != ActivationKind::kNone && activation.kind != ActivationKind::kClamp) {
    activate(activation, out, out, rows, columns, out_step);
  }
}

// Walks down a strip's weights. Each vector is a panel, or they all lie in one.
template <int kVectors>
class WeightCursor {
 public:
  static constexpr Index kPanels = divide_up(Index{kVectors} * kWidth, kPanelWidth);
  static_assert(kPanels == 1 || kPanels == kVectors);

  EF_INLINE explicit WeightCursor(const Strip& strip)
      : panel_step_(strip.product.quads * kQuadBytes),
        first_(strip.weights),
        last_(first_ + (kPanels - 1) * panel_step_),
        last_step_(strip.quad_step) {}

  EF_INLINE I operator[](int vector) const {
    if (kPanels == 1) return load_bytes(last_ + vector * kBytes);
    return load_bytes(vector + 1 < kVectors ? first_ + vector * panel_step_ : last_);
  }
  EF_INLINE void advance() {
    first_ += kQuadBytes;
    last_ += last_step_;
  }
  // Each of a strip's first tiles fetches a panel of the next strip.
  EF_INLINE Index distance_for(Index tile) const {
    return tile < kPanels ? (tile + 1) * panel_step_ : 0;
  }
  EF_INLINE void fetch(Index distance) const { prefetch(last_, distance); }

 private:
  Index panel_step_;
  const int8_t* first_;
  const int8_t* last_;
  Index last_step_;
};

// Computes tiles from `row` on while they fit, and gives the row after them.
template <typename Dot, int kRows, int kVectors>
Index multiply_tiles(const Strip& strip, Index row) {
  constexpr int kWords = 4 / Dot::kDepth;
  const IntegerProduct& product = strip.product;
  const int32_t* const end = product.quad_offsets + product.quads;
  // `finish` takes a few small tiles at once, to repay its setting up.
  constexpr int kHeldRows =
      kRows * (tuning::kSpecializes && kRows >= 4 ? 32 / (kRows * kVectors) : 1);
  I totals[kHeldRows * kVectors];
  Index unfinished = row;
  for (Index tile = row / kRows; row + kRows <= product.rows; row += kRows, ++tile) {
    const uint8_t* rows[kRows];
    EF_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = product.left + product.row_offsets[row + r];
    typename Dot::Sum sums[kRows * kVectors];
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      const I start = strip.starts ? load_bytes(strip.starts + v * kWidth) : I{};
      EF_UNROLL for (int r = 0; r < kRows; ++r) sums[r * kVectors + v] = Dot::start(start);
    }

    WeightCursor<kVectors> quad(strip);
    const int8_t* wide = product.wide_weights;
    const Index ahead = quad.distance_for(tile);
    for (const int32_t* offset = product.quad_offsets; offset < end; ++offset, quad.advance()) {
      const Index at = *offset;
      if constexpr (tuning::kPrefetchesInTiles && kRows > 1) quad.fetch(ahead);
      EF_UNROLL for (int word = 0; word < kWords; ++word) {
        I weights[kVectors];
        EF_UNROLL for (int v = 0; v < kVectors; ++v) {
          if constexpr (kWords == 1) {
            weights[v] = quad[v];
          } else if constexpr (kRows == 1) {
            I pairs[2];
            Dot::widen(quad[v], pairs[0], pairs[1]);
            weights[v] = pairs[word];
          } else {
            weights[v] = load_bytes(wide);
            wide += kBytes;
          }
        }
        EF_UNROLL for (int r = 0; r < kRows; ++r) {
          const RepeatedWord x = splat_word(rows[r] + at + 4 * word);
          EF_UNROLL for (int v = 0; v < kVectors; ++v) {
            sums[r * kVectors + v] = Dot::add(sums[r * kVectors + v], x, weights[v]);
          }
        }
      }
    }

    if (strip.finish) {
      I* to = totals + (row - unfinished) * kVectors;
      EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) to[i] = Dot::total(sums[i]);
      const Index rows_held = row + kRows - unfinished;
      if (rows_held < kHeldRows && row + 2 * kRows <= product.rows) continue;
      strip.finish(strip, totals, unfinished, rows_held);
      unfinished += rows_held;
      continue;
    }
    I values[kRows * kVectors];
    EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      values[i] = nearest(to_float(Dot::total(sums[i])) * strip.scales[i % kVectors]);
    }
    store_rows<kRows, kVectors>(values, Narrower(product.bytes.range),
                                product.bytes.out + strip.place(row), product.out_step,
                                strip.columns);
  }
  return row;
}

template <typename Dot, int kVectors>
void multiply_strip(const Strip& strip) {
  const IntegerProduct& product = strip.product;
  if constexpr (Dot::kDepth == 2) {
    int8_t* wide = product.wide_weights;
    WeightCursor<kVectors> quad(strip);
    for (Index q = 0; q < product.quads && product.rows > 1; ++q, quad.advance()) {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        I first;
        I second;
        Dot::widen(quad[v], first, second);
        store_bytes(wide + v * kBytes, first);
        store_bytes(wide + (kVectors + v) * kBytes, second);
      }
      wide += 2 * kVectors * kBytes;
    }
  }
  constexpr int kRows = Dot::rows_for(kVectors);
  Index row = product.rows >= kRows ? multiply_tiles<Dot, kRows, kVectors>(strip, 0) : 0;
  if constexpr (kRows > 4) {
    if (row + 4 <= product.rows) row = multiply_tiles<Dot, 4, kVectors>(strip, row);
  }
  if constexpr (kRows > 2) {
    if (row + 2 <= product.rows) row = multiply_tiles<Dot, 2, kVectors>(strip, row);
  }
  if (row < product.rows) multiply_tiles<Dot, 1, kVectors>(strip, row);
}

// Without variants there is only the widest tile, which keeps a microcontroller's code small.
template <typename Dot>
constexpr int kLeastVectors = tuning::kSpecializes ? 1 : Dot::kMostVectors;

template <typename Dot, int kVectors>
void multiply_columns(const IntegerProduct& product, Index column, Index columns) {
  if constexpr (kVectors > kLeastVectors<Dot>) {
    if (columns <= Index{kVectors - 1} * kWidth) {
      return multiply_columns<Dot, kVectors - 1>(product, column, columns);
    }
  }
  const int8_t* weights = product.weights + column / kPanelWidth * product.quads * kQuadBytes +
                          column % kPanelWidth * 4;
  const Index quad_step = 4 * panel_width(column + columns - 1, product.out_step);
  Strip strip = {product, column, columns, weights, quad_step, nullptr, nullptr, {}};
  if (product.floats.out) {
    strip.finish = finish_floats<kVectors>;
  } else {
    strip.starts = product.column_terms + column;
    if (product.bytes.residual || product.weight_zero_points) strip.finish = finish_bytes<kVectors>;
  }
  for (int v = 0; v * kWidth < columns; ++v) {
    strip.scales[v] =
        load_first(product.scales + column + v * kWidth, lanes_of<kVectors>(columns, v));
  }
  multiply_strip<Dot, kVectors>(strip);
}

// Sums each row of the left operand, by multiplying it by a column of ones. That column is a
// single quad, which is read again and again.
template <typename Dot>
void sum_rows(const IntegerProduct& product) {
  constexpr int kVectors = kLeastVectors<Dot>;
  int8_t ones[kQuadBytes];
  std::memset(ones, 1, sizeof(ones));
  const Finish keep = [](const Strip& strip, I* sums, Index row, Index rows) {
    for (Index r = 0; r < rows; ++r) {
      std::memcpy(strip.product.row_sums + row + r, sums + r * kVectors, sizeof(int32_t));
    }
  };
  multiply_strip<Dot, kVectors>({product, 0, 1, ones, 0, nullptr, keep, {}});
}

template <typename Dot>
void multiply_with(const IntegerProduct& product, Index column, Index end_column) {
  if (product.weight_zero_points) sum_rows<Dot>(product);
  while (column < end_column) {
    const Index columns = next_tile_columns(end_column - column, Dot::kMostVectors);
    multiply_columns<Dot, Dot::kMostVectors>(product, column, columns);
    column += columns;
  }
}

}  // namespace

void multiply_integers(const IntegerProduct& product, Index first_column, Index end_column) {
  // Where quads are always there and exact, as with VNNI, pairs serve only Winograd.
  using WideDot =
      std::conditional_t<QuadDot::kAlwaysAvailable && !QuadDot::kSaturates, QuadDot, PairDot>;
  if (product.encoding == Encoding::kWide) {
    multiply_with<WideDot>(product, first_column, end_column);
  } else {
    multiply_with<QuadDot>(product, first_column, end_column);
  }
}

Index wide_weight_bytes(Index quads, Index columns) {
  const Index strip = lesser(Index{PairDot::kMostVectors} * kWidth, columns);
  return quads * 2 * kQuadBytes * divide_up(strip, kPanelWidth);
}

void finish_two_vectors(const IntegerProduct& product, Index column, void* sums, Index row,
                        Index rows) {
  const float* scales = product.scales + column;
  const Strip strip = {product, column,  2 * kWidth, nullptr,
                       0,       nullptr, nullptr,    {load(scales), load(scales + kWidth)}};
  (product.floats.out ? finish_floats<2> : finish_bytes<2>)(strip, static_cast<I*>(sums), row,
                                                            rows);
}

}  // namespace edgeflow::EF_ISA
