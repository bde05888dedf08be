#include "kernels/winograd.h"

#include <utility>

#include "kernels/winograd_tiles.h"
#include "platform/cores.h"

#if defined(EF_NEON_LOOPS)
#include "kernels/neon/in_order.h"
#endif

namespace edgeflow::EF_ISA {
namespace {

constexpr Index kWeightStep = Winograd::kWeightStep;

// Where each row of points is evaluated; the last stands for infinity.
constexpr float kPlaces[kSide] = {0, kA, -kA, kB, -kB, 0};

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
