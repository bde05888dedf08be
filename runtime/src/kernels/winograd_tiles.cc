#include "kernels/winograd_tiles.h"

#include "kernels/cheap_activations.h"

namespace edgeflow::EF_ISA {
namespace {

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

}  // namespace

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

}  // namespace edgeflow::EF_ISA
