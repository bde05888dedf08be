#include "kernels/depthwise.h"

#include "simd/activations.h"

namespace edgeflow::EF_ISA {
namespace {

// Neighbouring results that are computed together, and share the loads of their inputs.
constexpr int kRun = kWidth == 1 ? 1 : 7;

struct Line {
  const Window& window;
  const float* top;
  const float* weights;  // from the first row of taps that is on the image
  Index tap_rows;
  const Epilogue& epilogue;
  float* out;
};

// kTaps is the window's width and kStride its stride; 0 for any, with any dilation.
template <int kTaps, int kStride, bool kAtEdge>
void convolve_run(const Line& line, Index first) {
  const WindowAxis& x = line.window.x;
  const Index channels = line.window.channels;
  const Index row_step = line.window.line_size() * line.window.y.dilation;
  const Index start = x.start(first);
  const Index count = kAtEdge ? lesser(x.count - first, kRun) : kRun;
  const auto length = static_cast<size_t>(x.length);
  const float* bias = line.epilogue.bias;
  const float* residual = line.epilogue.residual;
  const Activation activation = line.epilogue.activation;
  each_vector(channels, [&](Index channel, auto lanes) EF_LAMBDA {
    F sums[kRun];
    const F initial = bias ? lanes.load(bias + channel) : zero();
    EF_UNROLL for (F& sum : sums) sum = initial;
    const float* weights = line.weights + channel;
    Index row = start * channels + channel;
    for (Index rows = line.tap_rows; rows > 0; --rows, row += row_step) {
      const auto input = [&](Index place, Index at) EF_LAMBDA {
        const bool inside = !kAtEdge || static_cast<size_t>(start + place) < length;
        return inside ? lanes.load(line.top + at) : zero();
      };
      if constexpr (kTaps > 0) {
        F taps[kTaps];
        EF_UNROLL for (int t = 0; t < kTaps; ++t, weights += channels) taps[t] =
            lanes.load(weights);
        Index at = row;
        EF_UNROLL for (int place = 0; place < (kRun - 1) * kStride + kTaps;
                       ++place, at += channels) {
          const F value = input(place, at);
          EF_UNROLL for (int i = 0; i < kRun; ++i) {
            const int t = place - i * kStride;
            if (t >= 0 && t < kTaps) sums[i] = fma(value, taps[t], sums[i]);
          }
        }
      } else {
        for (Index t = 0; t < x.size; ++t, weights += channels) {
          const F tap = lanes.load(weights);
          EF_UNROLL for (int i = 0; i < kRun; ++i) {
            const Index place = i * x.stride + t * x.dilation;
            sums[i] = fma(input(place, row + place * channels), tap, sums[i]);
          }
        }
      }
    }
    const Index at = first * channels + channel;
    if (residual) {
      EF_UNROLL for (int i = 0; i < kRun; ++i) {
        if (i < count) sums[i] += lanes.load(residual + at + i * channels);
      }
    }
    activate_registers(activation, sums);
    EF_UNROLL for (int i = 0; i < kRun; ++i) {
      if (i < count) lanes.store(line.out + at + i * channels, sums[i]);
    }
  });
}

template <int kTaps, int kStride>
void convolve_line(const Line& line) {
  const WindowAxis& x = line.window.x;
  for (Index first = 0; first < x.count; first += kRun) {
    const bool inside = first + kRun <= x.count && x.start(first) >= 0 &&
                        x.start(first + kRun - 1) + x.extent() <= x.length;
    if (kWidth > 1 && inside) {
      convolve_run<kTaps, kStride, kWidth == 1>(line, first);
    } else {
      convolve_run<kTaps, kStride, true>(line, first);
    }
  }
}

void convolve_by_shape(const Line& line) {
  if constexpr (kWidth > 1) {
    const WindowAxis& x = line.window.x;
    const auto is = [&](Index size, Index stride) {
      return x.size == size && x.stride == stride && x.dilation == 1;
    };
    if (is(3, 1)) return convolve_line<3, 1>(line);
    if (is(3, 2)) return convolve_line<3, 2>(line);
    if (is(5, 1)) return convolve_line<5, 1>(line);
    if (is(5, 2)) return convolve_line<5, 2>(line);
    if (is(7, 1)) return convolve_line<7, 1>(line);
  }
  convolve_line<0, 0>(line);
}

}  // namespace

void depthwise_line(const Window& window, Index line, const float* top, const float* weights,
                    const Epilogue& epilogue, float* out) {
  const Index first_tap = window.y.first_tap(line);
  convolve_by_shape({window, top, weights + first_tap * window.x.size * window.channels,
                     window.y.end_tap(line) - first_tap, epilogue, out});
  if (!applies_in_registers(epilogue.activation)) {
    activate(epilogue.activation, out, out, 1, window.x.count * window.channels, 0);
  }
}

}  // namespace edgeflow::EF_ISA
