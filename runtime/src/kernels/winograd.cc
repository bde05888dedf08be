#include "kernels/winograd.h"

#include <utility>

#include "kernels/cheap_activations.h"
#include "platform/cores.h"

#if defined(EF_NEON_LOOPS)
#include "kernels/neon/in_order.h"
#endif

namespace edgeflow::EF_ISA {
namespace {

constexpr int kTile = Winograd::kTile;
constexpr int kSide = Winograd::kSide;
constexpr Index kStrip = Winograd::kStrip;
constexpr Index kWeightStep = Winograd::kWeightStep;

// The polynomials are evaluated at 0, +-a, +-b and infinity. These two round less than 1 and 2 do.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kPlaces[kSide] = {0, kA, -kA, kB, -kB, 0};

EF_INLINE F times_plus(float factor, F x, F addend) { return fma(x, splat(factor), addend); }

EF_INLINE void transform_input(const F (&d)[kSide], F (&v)[kSide]) {
  constexpr float kProduct = kA * kA * kB * kB;
  constexpr float kSum = kA * kA + kB * kB;
  const F even_a = times_plus(-kB * kB, d[2], d[4]);
  const F odd_a = times_plus(-kB * kB, d[1], d[3]);
  const F even_b = times_plus(-kA * kA, d[2], d[4]);
  const F odd_b = times_plus(-kA * kA, d[1], d[3]);
  v[0] = times_plus(kProduct, d[0], times_plus(-kSum, d[2], d[4]));
  v[1] = times_plus(kA, odd_a, even_a);
  v[2] = times_plus(-kA, odd_a, even_a);
  v[3] = times_plus(kB, odd_b, even_b);
  v[4] = times_plus(-kB, odd_b, even_b);
  v[5] = times_plus(kProduct, d[1], times_plus(-kSum, d[3], d[5]));
}

// Lagrange's denominators are applied here, which leaves the weights' transform the cheapest.
EF_INLINE void transform_output(const F (&m)[kSide], F (&y)[kTile]) {
  constexpr double kSquareA = double{kA} * kA;
  constexpr double kSquareB = double{kB} * kB;
  constexpr auto kAtZero = static_cast<float>(1 / (kSquareA * kSquareB));
  constexpr auto kAtA = static_cast<float>(0.5 / (kSquareA * (kSquareA - kSquareB)));
  constexpr auto kAtB = static_cast<float>(0.5 / (kSquareB * (kSquareB - kSquareA)));
  const F even_a = (m[1] + m[2]) * kAtA;
  const F odd_a = (m[1] - m[2]) * kAtA;
  const F even_b = (m[3] + m[4]) * kAtB;
  const F odd_b = (m[3] - m[4]) * kAtB;
  y[0] = times_plus(kAtZero, m[0], even_a + even_b);
  y[1] = times_plus(kA, odd_a, odd_b * kB);
  y[2] = times_plus(kA * kA, even_a, even_b * (kB * kB));
  y[3] = times_plus(kA * kA * kA, odd_a, times_plus(kB * kB * kB, odd_b, m[5]));
}

// Calls visit(tile's place among these, image, first line, first column).
template <typename Visit>
EF_INLINE void each_tile(const Winograd& layer, Index first, Index tiles, const Visit& visit) {
  const Index across = layer.tiles_across();
  const Index down = layer.tiles_down();
  Index x = first % across;
  Index y = first / across % down;
  Index image = first / across / down;
  for (Index tile = 0; tile < tiles; ++tile) {
    visit(tile, image, y * kTile, x * kTile);
    if (++x < across) continue;
    x = 0;
    if (++y < down) continue;
    y = 0;
    ++image;
  }
}

// The weights of some input channels and one strip of output channels.
struct Piece {
  const float* taps;
  Index tap_step;
  Index row_step;
  Index panel_step;
  Index depth;
  Index columns;  // whole vectors
};

EF_INLINE Piece first_piece(const Winograd& layer, Index column) {
  const RightPanels& right = layer.weights;
  return {right.data + column / kPanelWidth * right.panel_step,
          layer.window.channels * right.row_step,
          right.row_step,
          right.panel_step,
          0,
          round_up(lesser(layer.outputs - column, kStrip), kWidth)};
}

// Calls use(a function from the first tap of some weights to the six points of their `row`).
template <typename Use>
EF_INLINE void with_row_of_points(Index tap_step, int row, const Use& use) {
  const auto across = [=](auto down) EF_LAMBDA {
    return [=](const float* from, F(&u)[kSide]) EF_LAMBDA {
      const F g[] = {down(from), down(from + tap_step), down(from + 2 * tap_step)};
      const F even_a = times_plus(kA * kA, g[2], g[0]);
      const F even_b = times_plus(kB * kB, g[2], g[0]);
      u[0] = g[0];
      u[1] = times_plus(kA, g[1], even_a);
      u[2] = times_plus(-kA, g[1], even_a);
      u[3] = times_plus(kB, g[1], even_b);
      u[4] = times_plus(-kB, g[1], even_b);
      u[5] = g[2];
    };
  };
  const float place = kPlaces[row];
  if (place == 0) {
    const Index offset = row ? 6 * tap_step : 0;
    use(across([=](const float* tap) EF_LAMBDA { return load(tap + offset); }));
  } else {
    use(across([=](const float* tap) EF_LAMBDA {
      const F even = times_plus(place * place, load(tap + 6 * tap_step), load(tap));
      return times_plus(place, load(tap + 3 * tap_step), even);
    }));
  }
}

EF_INLINE const float* taps_of(const Piece& piece, Index column) {
  return piece.taps + column / kPanelWidth * piece.panel_step + column % kPanelWidth;
}

// The six points of one row, each as [depth, kStrip], and `step` apart.
EF_INLINE void transform_weights(const Piece& piece, int row, float* points, Index step) {
  const Index row_step = piece.row_step;
  with_row_of_points(piece.tap_step, row, [&](auto transform) EF_LAMBDA {
    for (Index column = 0; column < piece.columns; column += kWidth) {
      const float* from = taps_of(piece, column);
      float* to = points + column;
      for (Index left = piece.depth; left > 0; --left, from += row_step, to += kStrip) {
        F u[kSide];
        transform(from, u);
        EF_UNROLL for (int i = 0; i < kSide; ++i) store(to + i * step, u[i]);
      }
    }
  });
}

// The sums of this many tiles at a row of points fit the registers, so their weights need no store.
constexpr int kFewTiles = 4;

template <int kTiles>
void accumulate_row(const Piece& piece, const Piece& next, int row, const float* inputs,
                    Index input_step, bool continues, float* out) {
  constexpr Index kSumStep = Winograd::point_step(kTiles, kStrip);
  const Index row_step = piece.row_step;
  // Each row fetches one or two taps of the next piece.
  const Index ahead = next.taps - piece.taps + row * 3 / 2 * piece.tap_step;
  const Index further = ahead + row % 2 * piece.tap_step;
  for (Index column = 0; column < piece.columns; column += kWidth) {
    const auto place = [&](int i) EF_LAMBDA {
      return out + i / kTiles * kSumStep + i % kTiles * kStrip + column;
    };
    F sums[kSide * kTiles];
    EF_UNROLL for (int i = 0; i < kSide * kTiles; ++i) sums[i] =
        continues ? load(place(i)) : zero();
    with_row_of_points(piece.tap_step, row, [&](auto transform) EF_LAMBDA {
      const float* from = taps_of(piece, column);
      for (const float *x = inputs, *end = x + piece.depth; x != end; ++x, from += row_step) {
        F u[kSide];
        transform(from, u);
        __builtin_prefetch(from + ahead, 0, 2);
        __builtin_prefetch(from + further, 0, 2);
        EF_UNROLL for (int i = 0; i < kSide * kTiles; ++i) {
          sums[i] =
              fma(splat(x[i / kTiles * input_step + i % kTiles * kStrip]), u[i / kTiles], sums[i]);
        }
      }
    });
    EF_UNROLL for (int i = 0; i < kSide * kTiles; ++i) store(place(i), sums[i]);
  }
}

constexpr int kMostVectors = tuning::kWinogradVectors;
constexpr int kMostRows = tuning::kWinogradRows;

// A small product whose three matrices all have rows of kStrip floats.
template <int kRows, int kVectors, CoreKind kCore = CoreKind::kOther>
void accumulate(const float* inputs, const float* weights, Index depth, bool continues,
                float* out) {
#if defined(EF_NEON_LOOPS)
  if constexpr (kCore == CoreKind::kOther && has_in_order_loop(kRows, kVectors)) {
    const auto in_order = for_recent_core(accumulate<kRows, kVectors, CoreKind::kCortexA53>,
                                          accumulate<kRows, kVectors, CoreKind::kCortexA55>);
    if (in_order) return in_order(inputs, weights, depth, continues, out);
  }
#endif
  F sums[kRows * kVectors];
  EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i] = zero();
  if (continues) {
    EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i] = load(out + i / kVectors * kStrip + i % kVectors * kWidth);
    }
  }
  const float* const end = inputs + depth;
#if defined(EF_NEON_LOOPS)
  if constexpr (kCore != CoreKind::kOther) {
    const auto row = [&](int r) EF_LAMBDA { return inputs + r * kStrip; };
    const Index done = add_floats_in_order<kCore, kRows>(row, weights, kStrip, depth, sums);
    inputs += done;
    weights += done * kStrip;
  }
#endif
  for (; inputs != end; ++inputs, weights += kStrip) {
    F row[kVectors];
    EF_UNROLL for (int v = 0; v < kVectors; ++v) row[v] = load(weights + v * kWidth);
    EF_UNROLL for (int r = 0; r < kRows; ++r) {
      const F x = splat(inputs[r * kStrip]);
      EF_UNROLL for (int v = 0; v < kVectors; ++v) sums[r * kVectors + v] =
          fma(x, row[v], sums[r * kVectors + v]);
    }
  }
  EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
    store(out + i / kVectors * kStrip + i % kVectors * kWidth, sums[i]);
  }
}

using Accumulate = void (*)(const float*, const float*, Index, bool, float*);

// Entry i has i + 1 rows.
template <int kVectors, size_t... kPlace>
const Accumulate* accumulators(std::index_sequence<kPlace...> /*places*/) {
  static constexpr Accumulate kKernels[] = {accumulate<kPlace + 1, kVectors>...};
  return kKernels;
}

// Columns come in whole panels, and only the widest vectors can overshoot one.
constexpr int kFewestVectors = kWidth == kPanelWidth ? 1 : kMostVectors;

void store_outputs(const Winograd& layer, Index first_tile, Index tiles, Index column,
                   const float* sums) {
  const Index height = layer.window.y.count;
  const Index width = layer.window.x.count;
  const Index outputs = layer.outputs;
  const Index columns = lesser(outputs - column, kStrip);
  const Index step = Winograd::point_step(tiles, kStrip);
  const Epilogue epilogue = layer.epilogue;
  each_tile(layer, first_tile, tiles, [&](Index tile, Index image, Index y, Index x) EF_LAMBDA {
    const Index corner = ((image * height + y) * width + x) * outputs + column;
    const Index lines = lesser(height - y, kTile);
    const Index across = lesser(width - x, kTile);
    each_vector(columns, [&](Index channel, auto lanes) EF_LAMBDA {
      const float* from = sums + tile * kStrip + channel;
      F half[kSide][kTile];
      EF_UNROLL for (int j = 0; j < kSide; ++j) {
        F m[kSide];
        EF_UNROLL for (int i = 0; i < kSide; ++i) m[i] = load(from + (j * kSide + i) * step);
        transform_output(m, half[j]);
      }
      const F bias = epilogue.bias ? lanes.load(epilogue.bias + column + channel) : zero();
      for (Index i = 0; i < across; ++i) {
        F results[kTile];
        transform_output({half[0][i], half[1][i], half[2][i], half[3][i], half[4][i], half[5][i]},
                         results);
        const Index at = corner + i * outputs + channel;
        EF_UNROLL for (int j = 0; j < kTile; ++j) {
          results[j] += bias;
          if (epilogue.residual && j < lines) {
            results[j] += lanes.load(epilogue.residual + at + j * width * outputs);
          }
        }
        activate_registers(epilogue.activation, results);
        EF_UNROLL for (int j = 0; j < kTile; ++j) {
          if (j < lines) lanes.store(layer.out + at + j * width * outputs, results[j]);
        }
      }
    });
    if (applies_in_registers(epilogue.activation)) return;
    for (Index j = 0; j < lines; ++j) {
      float* line = layer.out + corner + j * width * outputs;
      activate(epilogue.activation, line, line, across, columns, outputs);
    }
  });
}

// Fetches a 36th of a piece.
EF_INLINE void prefetch_share(const Piece& piece, Index point) {
  constexpr Index kLines = kStrip / 2;
  const float* from = piece.taps + point / 4 * piece.tap_step + point / 2 % 2 * piece.panel_step +
                      point % 2 * kLines * kPanelWidth;
  EF_UNROLL for (int i = 0; i < kLines; ++i) __builtin_prefetch(from + i * kPanelWidth, 0, 2);
}

}  // namespace

void winograd_weights(const Winograd& layer, Index column, float* transformed) {
  const Index channels = layer.window.channels;
  Piece piece = first_piece(layer, column);
  for (Index channel = 0; channel < channels; channel += kStrip) {
    piece.depth = lesser(channels - channel, kStrip);
    const Index step = piece.depth * kStrip;
    for (int row = 0; row < kSide; ++row, transformed += kSide * step) {
      transform_weights(piece, row, transformed, step);
    }
    piece.taps += kStrip * piece.row_step;
  }
}

void winograd_inputs(const Winograd& layer, Index first_tile, Index tiles, float* inputs) {
  const Window& window = layer.window;
  const Index channels = window.channels;
  const Index line_size = window.line_size();
  const auto height = static_cast<size_t>(window.y.length);
  const auto width = static_cast<size_t>(window.x.length);
  const Index step = Winograd::point_step(tiles, channels);
  const float* images = layer.images;
  each_tile(layer, first_tile, tiles, [&](Index tile, Index image, Index y, Index x) EF_LAMBDA {
    const Index top = y - window.y.before;
    const Index left = x - window.x.before;
    const Index corner = image * window.image_size() + top * line_size + left * channels;
    const bool is_inside =
        top >= 0 && left >= 0 && top + kSide <= window.y.length && left + kSide <= window.x.length;
    each_vector(channels, [&](Index channel, auto lanes) EF_LAMBDA {
      F half[kSide][kSide];
      for (int j = 0; j < kSide; ++j) {
        const Index row = corner + j * line_size + channel;
        F d[kSide] = {};
        if (is_inside) {
          EF_UNROLL for (int i = 0; i < kSide; ++i) d[i] = lanes.load(images + row + i * channels);
        } else if (static_cast<size_t>(top + j) < height) {
          EF_UNROLL for (int i = 0; i < kSide; ++i) {
            if (static_cast<size_t>(left + i) < width)
              d[i] = lanes.load(images + (row + i * channels));
          }
        }
        transform_input(d, half[j]);
      }
      float* to = inputs + (channel / kStrip * tiles + tile) * kStrip + channel % kStrip;
      for (int i = 0; i < kSide; ++i) {
        F v[kSide];
        transform_input({half[0][i], half[1][i], half[2][i], half[3][i], half[4][i], half[5][i]},
                        v);
        EF_UNROLL for (int j = 0; j < kSide; ++j) store(to + (j * kSide + i) * step, v[j]);
      }
    });
  });
}

void winograd_strip(const Winograd& layer, Index first_tile, Index tiles, Index column,
                    const float* inputs, float* work) {
  constexpr Index kTileColumns = Index{kMostVectors} * kWidth;
  const Index channels = layer.window.channels;
  const RightPanels& right = layer.weights;
  const Index input_step = Winograd::point_step(tiles, channels);
  const Index sum_step = Winograd::point_step(tiles, kStrip);
  float* weights = work;
  float* sums = work + kSide * kWeightStep;
  const Index columns = round_up(lesser(layer.outputs - column, kStrip), kWidth);
  const auto places = std::make_index_sequence<kMostRows>();
  const Accumulate* kernels = columns < kTileColumns ? accumulators<kFewestVectors>(places)
                                                     : accumulators<kMostVectors>(places);
  // The tiles are shared evenly among the fewest passes; the first few take one more.
  const Index passes = divide_up(tiles, kMostRows);
  const Index fewest_rows = tiles / passes;
  const Index longer_passes = tiles % passes;

  Piece piece = first_piece(layer, column);
  const float* const strip = piece.taps;
  const float* ready = layer.transformed;
  if (ready) ready += column / kStrip * layer.transformed_strip_floats();
  for (Index channel = 0; channel < channels; channel += kStrip) {
    piece.depth = lesser(channels - channel, kStrip);
    Piece next = piece;
    next.taps = channel + kStrip < channels ? piece.taps + kStrip * right.row_step
                                            : strip + kStrip / kPanelWidth * right.panel_step;
    for (Index point = 0; point < Winograd::kPoints; ++point) {
      const auto row = static_cast<int>(point / kSide);
      const float* from = inputs + point * input_step + channel * tiles;
      float* to = sums + point * sum_step;
      if constexpr (tuning::kWinogradKeepsSums) {
        if (tiles == kFewTiles && !ready) {
          if (point % kSide == 0)
            accumulate_row<kFewTiles>(piece, next, row, from, input_step, channel > 0, to);
          continue;
        }
      }
      const float* own = ready ? ready : weights + point % kSide * kWeightStep;
      if (ready) {
        ready += piece.depth * kStrip;
      } else {
        if (right.cold) prefetch_share(next, point);
        if (point % kSide == 0) transform_weights(piece, row, weights, kWeightStep);
      }
      for (Index pass = 0; pass < passes; ++pass) {
        const Index rows = fewest_rows + (pass < longer_passes);
        for (Index at = 0; at < columns; at += kTileColumns) {
          kernels[rows - 1](from, own + at, piece.depth, channel > 0, to + at);
        }
        from += rows * kStrip;
        to += rows * kStrip;
      }
    }
    piece.taps = next.taps;
  }
  store_outputs(layer, first_tile, tiles, column, sums);
}

}  // namespace edgeflow::EF_ISA
