#include "kernels/depthwise.h"

#include "kernels/cheap_activations.h"
#include "kernels/half_width.h"

namespace edgeflow::EF_ISA {
namespace {

// A run is neighbouring results that are computed together, and share the loads of their inputs.
// Most lines are a multiple of one of the two long ones.
constexpr int kLongestRun = 8;
constexpr int kLongRun = 7;
constexpr int kShortRun = tuning::kSpecializes ? 4 : 1;
// A run goes down this many lines in this many channels, so that the L1 cache still holds the
// lines that it shares with the run above.
constexpr Index kMostLines = 16;
constexpr Index kMostChannels = 128;

struct Line {
  Index top;             // in the ring, of the first row of taps that is on the image
  const float* weights;  // of that row
  Index tap_rows;
};

struct Band {
  const Window& window;
  const float* ring;
  Index ring_size;
  const Epilogue& epilogue;
  float* out;
  Index line_count;
  Index first_channel;
  Index end_channel;
  Line lines[kMostLines];
};

// kTaps is the window's width and kStride its stride. Such a run has whole vectors, all its
// results, and at most half a window of padding on each side. With 0 for both, anything goes.
template <int kTaps, int kStride, int kRun>
[[gnu::noinline]] void convolve_run(const Band& band, Index first) {
  constexpr int kPlaces = (kRun - 1) * kStride + kTaps;
  const WindowAxis x = band.window.x;
  const Index channels = band.window.channels;
  const Index ring_size = band.ring_size;
  const Index row_step = band.window.line_size() * band.window.y.dilation;
  const Index start = x.start(first);
  const Index count = kTaps ? kRun : lesser(x.count - first, kRun);
  const float* bias = band.epilogue.bias;
  const float* residual = band.epilogue.residual;
  const Activation activation = band.epilogue.activation;
  const float* ring = band.ring;
  float* out = band.out;
  const auto convolve = [&](const Line& line, Index at, Index channel, auto lanes) EF_LAMBDA {
    F sums[kRun];
    const F initial = bias ? lanes.load(bias + channel) : zero();
    EF_UNROLL for (F& sum : sums) sum = initial;
    const float* weights = line.weights + channel;
    Index row = line.top;
    for (Index rows = line.tap_rows; rows > 0; --rows) {
      Index from = row + start * channels + channel;
      if constexpr (kTaps > 0) {
        F taps[kTaps];
        EF_UNROLL for (F& tap : taps) {
          tap = lanes.load(weights);
          weights += channels;
        }
        EF_UNROLL for (int place = 0; place < kPlaces; ++place, from += channels) {
          const bool outside = place < kTaps / 2
                                   ? start + place < 0
                                   : place >= kPlaces - kTaps / 2 && start + place >= x.length;
          const F value = outside ? zero() : lanes.load(ring + from);
          EF_UNROLL for (int i = 0; i < kRun; ++i) {
            const int t = place - i * kStride;
            if (t >= 0 && t < kTaps) sums[i] = fma(value, taps[t], sums[i]);
          }
        }
      } else {
        for (Index t = 0; t < x.size; ++t, weights += channels) {
          const F tap = lanes.load(weights);
          const Index leftmost = start + t * x.dilation;
          if (kRun > 1 && leftmost >= 0 && leftmost + (kRun - 1) * x.stride < x.length) {
            const float* pixel = ring + (from + t * x.dilation * channels);
            EF_UNROLL for (F& sum : sums) {
              sum = fma(lanes.load(pixel), tap, sum);
              pixel += x.stride * channels;
            }
            continue;
          }
          EF_UNROLL for (int i = 0; i < kRun; ++i) {
            const Index place = i * x.stride + t * x.dilation;
            const bool inside = static_cast<size_t>(start + place) < static_cast<size_t>(x.length);
            sums[i] =
                fma(inside ? lanes.load(ring + (from + place * channels)) : zero(), tap, sums[i]);
          }
        }
      }
      row += row_step;
      if (row >= ring_size) row -= ring_size;
    }
    if (residual) {
      EF_UNROLL for (int i = 0; i < kRun; ++i) {
        if (i < count) sums[i] += lanes.load(residual + at + i * channels);
      }
    }
    activate_registers(activation, sums);
    float* to = out + at;
    EF_UNROLL for (int i = 0; i < kRun; ++i, to += channels) {
      if (i < count) lanes.store(to, sums[i]);
    }
  };
  const Index first_channel = band.first_channel;
  const Index end_channel = band.end_channel;
  for (Index i = 0; i < band.line_count; ++i) {
    const Line line = band.lines[i];
    const Index at = (i * x.count + first) * channels;
    if constexpr (kTaps > 0) {
      // The last vector overlaps the one before it rather than being partial.
      for (Index channel = first_channel; channel < end_channel; channel += kWidth) {
        const Index from = lesser(channel, channels - kWidth);
        convolve(line, at + from, from, AllLanes{});
      }
    } else {
      each_vector(end_channel - first_channel, [&](Index channel, auto lanes) EF_LAMBDA {
        convolve(line, at + first_channel + channel, first_channel + channel, lanes);
      });
    }
  }
}

// The last run overlaps the one before it likewise.
template <int kTaps, int kStride>
void convolve_runs(const Band& band) {
  const Index count = band.window.x.count;
  for (Index first = 0; first < count;) {
    const Index left = count - first;
    if (left >= kLongestRun && left % kLongRun != 0) {
      convolve_run<kTaps, kStride, kLongestRun>(band, first);
      first += kLongestRun;
    } else if (count >= kLongRun && left > kShortRun) {
      convolve_run<kTaps, kStride, kLongRun>(band, lesser(first, count - kLongRun));
      first += kLongRun;
    } else {
      convolve_run<kTaps, kStride, kShortRun>(band, lesser(first, count - kShortRun));
      first += kShortRun;
    }
  }
}

void convolve_by_shape(const Band& band) {
  const WindowAxis& x = band.window.x;
  if constexpr (tuning::kSpecializes) {
    const bool ordinary = x.dilation == 1 && band.window.channels >= kWidth &&
                          x.count >= kShortRun && x.before <= x.size / 2 &&
                          x.start(x.count - 1) + x.size <= x.length + x.size / 2;
    const auto is = [&](Index size, Index stride) {
      return ordinary && x.size == size && x.stride == stride;
    };
    // Two short runs would compute most of this line twice.
    if (is(3, 1) && x.count == kShortRun + 1) return convolve_run<3, 1, kShortRun + 1>(band, 0);
    if (is(3, 1)) return convolve_runs<3, 1>(band);
    if (is(3, 2)) return convolve_runs<3, 2>(band);
    if (is(5, 1)) return convolve_runs<5, 1>(band);
    if (is(5, 2)) return convolve_runs<5, 2>(band);
    if (is(7, 1)) return convolve_runs<7, 1>(band);
  }
  constexpr int kRun = tuning::kSpecializes ? kLongestRun : 1;
  for (Index first = 0; first < x.count; first += kRun) convolve_run<0, 0, kRun>(band, first);
}

}  // namespace

void depthwise_lines(const Window& window, const LineRing& image, Index first, Index end,
                     Index first_channel, Index end_channel, const float* weights,
                     const Epilogue& epilogue, float* out) {
#if defined(EF_HALF_WIDTH_ISA)
  if (window.channels <= kWidth / 2) {
    return EF_HALF_WIDTH_ISA::depthwise_lines(window, image, first, end, first_channel, end_channel,
                                              weights, epilogue, out);
  }
#endif
  const WindowAxis& y = window.y;
  const Index channels = window.channels;
  const Index out_size = window.x.count * channels;
  Epilogue own = epilogue;
  Band band = {window,
               static_cast<const float*>(image.data),
               image.capacity * window.line_size(),
               own,
               out,
               0,
               0,
               0,
               {}};
  for (; first < end; first += band.line_count) {
    band.line_count = lesser(end - first, kMostLines);
    for (Index i = 0; i < band.line_count; ++i) {
      const Index tap = y.first_tap(first + i);
      const Index rows = y.end_tap(first + i) - tap;
      const Index slot = rows > 0 ? image.slot(y.start(first + i) + tap * y.dilation) : 0;
      band.lines[i] = {slot * window.line_size(), weights + tap * window.x.size * channels, rows};
    }
    for (band.end_channel = first_channel; band.end_channel < end_channel;) {
      band.first_channel = band.end_channel;
      band.end_channel += kMostChannels;
      if (end_channel - band.end_channel < kMostChannels / 2) band.end_channel = end_channel;
      convolve_by_shape(band);
    }
    const Index size = band.line_count * out_size;
    if (!applies_in_registers(own.activation)) {
      float* results = band.out + first_channel;
      activate(own.activation, results, results, band.line_count * window.x.count,
               end_channel - first_channel, channels);
    }
    band.out += size;
    if (own.residual) own.residual += size;
  }
}

}  // namespace edgeflow::EF_ISA
