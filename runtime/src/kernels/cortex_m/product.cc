// The integer product: a few rows at a time pass all the panels of the weights.
#include "kernels/cortex_m/core.h"

namespace edgeflow::cortex_m {
namespace {

// The results that some rows have in one panel.
struct Place {
  Index row;
  Index column;
  Index columns;
};

// Subtracts from each of a row's sums its column's zero point times the sum of that row.
[[gnu::noinline]] void subtract_zero_points(const IntegerProduct& product, const Place& place,
                                            int32_t* sums) {
  const uint8_t* from = product.left + product.row_offsets[place.row];
  uint32_t row_sum = 0;
  for (Index q = 0; q < product.quads; ++q) {
    row_sum = __usada8(load_word(from + product.quad_offsets[q]), 0, row_sum);
  }
  for (Index c = 0; c < place.columns; ++c) {
    const uint32_t excess = row_sum * product.weight_zero_points[place.column + c];
    sums[c] = static_cast<int32_t>(static_cast<uint32_t>(sums[c]) - excess);
  }
}

// One row's results. These are scalar instructions on both cores, since a float may be denormal.
[[gnu::noinline]] void finish_floats(const IntegerProduct& product, const Place& place,
                                     const int32_t* sums) {
  const FloatResults& results = product.floats;
  const Epilogue epilogue = results.epilogue.from(place.row, place.column, product.out_step);
  const Index parameter = (results.first_row + place.row) / results.rows_per_scale;
  const int32_t zero_point = results.zero_points[parameter];
  const float row_scale = results.scales[parameter];
  float* out = results.out + place.row * product.out_step + place.column;
  for (Index c = 0; c < place.columns; ++c) {
    const int32_t excess = wrapping_multiply(-zero_point, product.column_terms[place.column + c]);
    float x = static_cast<float>(portable::wrapping_add(sums[c], excess)) *
              (product.scales[place.column + c] * row_scale);
    if (epilogue.bias) x += epilogue.bias[c];
    if (epilogue.residual) x += epilogue.residual[c];
    out[c] = x;
  }
  if (epilogue.activation.kind != ActivationKind::kNone) {
    activate(epilogue.activation, out, out, 1, place.columns, product.out_step);
  }
}

// finish(the scaled sums, their index among the results, lanes) gives what is rounded and stored.
template <int kRows, typename Finish>
EF_INLINE void round_sums(const IntegerProduct& product, const Place& place,
                          const int32_t (&sums)[kRows][kPanelWidth], const Finish& finish) {
  const Rounder round(product.bytes.range);
  const int32_t* starts = product.column_terms + place.column;
  const float* scales = product.scales + place.column;
  const Index out_step = product.out_step;
  const Index first = place.row * out_step + place.column;
  uint8_t* const out = product.bytes.out;
  each_lanes(place.columns, [&](Index c, auto lanes) EF_LAMBDA {
    const Ints start = lanes.load(starts + c);
    const Floats scale = lanes.load(scales + c);
    EF_UNROLL for (int r = 0; r < kRows; ++r) {
      const Index at = first + r * out_step + c;
      const Floats scaled = to_float(wrapping_add(lanes.load(&sums[r][c]), start)) * scale;
      lanes.store(out + at, round(finish(scaled, at, lanes)));
    }
  });
}

template <int kRows>
[[gnu::noinline]] void finish_bytes(const IntegerProduct& product, const Place& place,
                                    const int32_t (&sums)[kRows][kPanelWidth]) {
  round_sums(product, place, sums, [](Floats x, Index, auto) EF_LAMBDA { return x; });
}

template <int kRows>
[[gnu::noinline]] void finish_with_residual(const IntegerProduct& product, const Place& place,
                                            const int32_t (&sums)[kRows][kPanelWidth]) {
  const ByteResults results = product.bytes;
  // Only a product that is rounded first needs its bounds. Those of any other just keep the
  // conversion to an integer from overflowing, and here that saturates.
  const bool rounds_first = results.first_scale != 0;
  const auto low = static_cast<int32_t>(results.first_low);
  const auto high = static_cast<int32_t>(results.first_high);
  round_sums(product, place, sums, [&](Floats x, Index at, auto lanes) EF_LAMBDA {
    if (rounds_first) x = to_float(clamp_ints(nearest(x), low, high)) * results.first_scale;
    const Ints residual = lanes.load(results.residual + at) - results.residual_zero_point;
    return x + to_float(residual) * results.residual_scale;
  });
}

template <int kRows>
[[gnu::noinline]] void multiply_rows(const IntegerProduct& product, Index row, Index first_column,
                                     Index end_column) {
  const Rows<kRows> rows(product, row);
  for (Index column = first_column; column < end_column; column += kPanelWidth) {
    const Place place = {row, column, lesser(end_column - column, kPanelWidth)};
    const int8_t* weights = product.weights + column * product.quads * 4;
    int32_t sums[kRows][kPanelWidth];
    rows.multiply({weights, 4 * lesser(product.out_step - column, kPanelWidth), place.columns},
                  sums);
    for (int r = 0; product.weight_zero_points && r < kRows; ++r) {
      subtract_zero_points(product, {row + r, column, place.columns}, sums[r]);
    }
    if (product.floats.out) {
      for (int r = 0; r < kRows; ++r) {
        finish_floats(product, {row + r, column, place.columns}, sums[r]);
      }
    } else if (product.bytes.residual) {
      finish_with_residual(product, place, sums);
    } else {
      finish_bytes(product, place, sums);
    }
  }
}

}  // namespace

void multiply_integers(const IntegerProduct& product, Index first_column, Index end_column) {
  Index row = 0;
  for (; row + kTileRows <= product.rows; row += kTileRows) {
    multiply_rows<kTileRows>(product, row, first_column, end_column);
  }
  for (; row < product.rows; ++row) multiply_rows<1>(product, row, first_column, end_column);
}

}  // namespace edgeflow::cortex_m
