// Turns the sums of an integer product's tile into its results, as bytes or as floats.
#pragma once

#include <type_traits>

#include "kernels/integer/strip.h"
#include "kernels/integer/unrolled.h"

namespace edgeflow::EF_ISA {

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
inline void subtract_zero_points(const Strip& strip, I* sums, Index row, Index rows, int vectors) {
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
  F bias[kVectors];
  EF_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Index column = strip.column + v * kWidth;
    const Index lanes = lanes_of<kVectors>(columns, v);
    column_sums[v] = load_bytes(product.column_terms + column);
    scales[v] = strip.scales[v];
    // Adding -0 changes no float, not even a zero's sign.
    bias[v] = has_bias && lanes ? load_first(results.epilogue.bias + column, lanes) : splat(-0.0F);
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
  for (Index r = 0; r < rows; sharing = period, ++row_scale, ++zero_point) {
    // These hold for all the rows that share the input's scale.
    I offsets[kVectors];
    F factors[kVectors];
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      offsets[v] = wrapping_multiply(splat_int(shift - *zero_point), column_sums[v]);
      factors[v] = scales[v] * *row_scale;
    }
    for (const Index end = r + lesser(sharing, rows - r); r < end; ++r, sums += kVectors) {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Index lanes = lanes_of<kVectors>(columns, v);
        if (!lanes) break;
        F x = to_float(wrapping_add(sums[v], offsets[v])) * factors[v] + bias[v];
        if (residual) x += load_first(residual + r * out_step + v * kWidth, lanes);
        if (clamps) x = clamp(x, low, high);
        store_first(out + r * out_step + v * kWidth, x, lanes);
      }
    }
  }
  if (activation.kind != ActivationKind::kNone && activation.kind != ActivationKind::kClamp) {
    activate(activation, out, out, rows, columns, out_step);
  }
}

}  // namespace edgeflow::EF_ISA
