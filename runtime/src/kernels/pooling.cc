#include "kernels/pooling.h"

#include <type_traits>

#include "kernels/movement.h"
#include "simd/simd.h"

namespace edgeflow::EF_ISA {
namespace {

// The taps of one window that are on the image.
struct Taps {
  Index first;
  Index rows;
  Index columns;
  Index row_step;
  Index column_step;

  template <typename Visit>
  EF_INLINE void each(const Visit& visit) const {
    for (Index y = 0, row = first; y < rows; ++y, row += row_step) {
      for (Index x = 0, at = row; x < columns; ++x, at += column_step) visit(at);
    }
  }
};

template <typename Visit>
EF_INLINE void each_window(const Window& window, Index line, const Visit& visit) {
  const Index first_row = window.y.first_tap(line);
  const Index top = (window.y.start(line) + first_row * window.y.dilation) * window.line_size();
  Taps taps = {0, window.y.end_tap(line) - first_row, 0, window.y.dilation * window.line_size(),
               window.x.dilation * window.channels};
  for (Index column = 0; column < window.x.count; ++column) {
    const Index first = window.x.first_tap(column);
    taps.first = top + (window.x.start(column) + first * window.x.dilation) * window.channels;
    taps.columns = window.x.end_tap(column) - first;
    visit(column, taps);
  }
}

// The taps of the commonest pool, whose loop unrolls.
struct TwoByTwo {
  Index first;
  Index row_step;
  Index column_step;

  template <typename Visit>
  EF_INLINE void each(const Visit& visit) const {
    EF_UNROLL for (int i = 0; i < 4; ++i) visit(first + i / 2 * row_step + i % 2 * column_step);
  }
};

template <typename Visit>
EF_INLINE void each_window_unrolled(const Window& window, Index line, const Visit& visit) {
  if (!window.halves()) return each_window(window, line, visit);
  TwoByTwo taps = {2 * line * window.line_size(), window.line_size(), window.channels};
  for (Index column = 0; column < window.x.count; ++column, taps.first += 2 * taps.column_step) {
    visit(column, taps);
  }
}

template <typename AnyTaps, typename Lanes>
EF_INLINE F largest(const AnyTaps& taps, const float* image, Lanes lanes) {
  F best = splat(-kInfinity);
  taps.each([&](Index at) EF_LAMBDA { best = maximum(lanes.load(image + at), best); });
  return best;
}

// Calls step(i, how many vectors, lanes) over `count` elements. A window's taps are one long chain
// in each vector, so several vectors go side by side.
template <typename Step>
EF_INLINE void each_few_vectors(Index count, const Step& step) {
  Index done = 0;
  const auto take = [&](auto vectors) EF_LAMBDA {
    for (; done + vectors * kWidth <= count; done += vectors * kWidth)
      step(done, vectors, AllLanes{});
  };
  if constexpr (tuning::kSpecializes) {
    take(std::integral_constant<int, 4>{});
    take(std::integral_constant<int, 2>{});
  }
  each_vector(count - done, [&](Index i, auto lanes) EF_LAMBDA {
    step(done + i, std::integral_constant<int, 1>{}, lanes);
  });
}

Index padded_taps(const WindowAxis& axis, Index window) {
  return axis.tap_from(window, axis.length + axis.after);
}

}  // namespace

void max_pool_line(const Window& window, Index line, const float* image, float* out) {
  const Index channels = window.channels;
  each_window_unrolled(window, line, [&](Index column, const auto& taps) EF_LAMBDA {
    each_few_vectors(channels, [&](Index channel, auto vectors, auto lanes) EF_LAMBDA {
      constexpr int kVectors = decltype(vectors)::value;
      F best[kVectors];
      EF_UNROLL for (F& x : best) x = splat(-kInfinity);
      taps.each([&](Index at) EF_LAMBDA {
        EF_UNROLL for (int v = 0; v < kVectors; ++v) {
          best[v] = maximum(lanes.load(image + at + channel + v * kWidth), best[v]);
        }
      });
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        lanes.store(out + column * channels + channel + v * kWidth, best[v]);
      }
    });
  });
}

void max_pool_bytes(const Window& window, Index line, const uint8_t* image, uint8_t flip,
                    uint8_t* out) {
  const Index channels = window.channels;
  each_window(window, line, [&](Index column, const Taps& taps) EF_LAMBDA {
    // Flipping the top bit turns the order of int8 into that of uint8.
    const auto pool = [&](Index channel, auto lowest) EF_LAMBDA {
      auto best = lowest;
      taps.each([&](Index at) EF_LAMBDA {
        auto x = lowest;
        std::memcpy(&x, image + at + channel, sizeof(x));
        x ^= flip;
        best = x > best ? x : best;
      });
      best ^= flip;
      std::memcpy(out + column * channels + channel, &best, sizeof(best));
    };
    Index channel = 0;
    if constexpr (kWidth > 1) {
      using Wide = uint8_t __attribute__((vector_size(kWidth < 4 ? 16 : 4 * kWidth)));
      using Narrow = uint8_t __attribute__((vector_size(16)));
      for (; channel + Index{sizeof(Wide)} <= channels; channel += sizeof(Wide))
        pool(channel, Wide{});
      for (; channel + Index{sizeof(Narrow)} <= channels; channel += sizeof(Narrow))
        pool(channel, Narrow{});
    }
    for (; channel < channels; ++channel) pool(channel, uint8_t{0});
  });
}

void unpool_line(const Window& window, Index line, const float* image, const float* gradients,
                 Index& written_lines, float* out) {
  const Index channels = window.channels;
  const Index line_size = window.line_size();
  const Index covered = window.halves() ? 2 * window.x.count * channels : 0;
  // Lines are cleared just before they are needed, and so are still in the cache then.
  const Index end = lesser(window.y.start(line) + window.y.extent(), window.y.length);
  for (; written_lines < end; ++written_lines) {
    std::memset(out + written_lines * line_size + covered, 0,
                (line_size - covered) * sizeof(float));
  }
  each_window_unrolled(window, line, [&](Index column, const auto& taps) EF_LAMBDA {
    constexpr bool kOverlaps = std::is_same_v<decltype(taps), const Taps&>;
    each_vector(channels, [&](Index channel, auto lanes) EF_LAMBDA {
      const F best = largest(taps, image + channel, lanes);
      F left = lanes.load(gradients + column * channels + channel);
      taps.each([&](Index at) EF_LAMBDA {
        const F x = lanes.load(image + at + channel);
        const F kept = x != x ? zero() : x == best ? zero() : left;
        const F given = bits_as<F>(bits_as<I>(left) ^ bits_as<I>(kept));
        const F before = kOverlaps ? lanes.load(out + at + channel) : zero();
        lanes.store(out + at + channel, before + given);
        left = kept;
      });
    });
  });
}

void average_pool_line(const Window& window, Index line, const float* image, bool count_padding,
                       float* out) {
  const Index channels = window.channels;
  each_window(window, line, [&](Index column, const Taps& taps) EF_LAMBDA {
    const Index count = count_padding ? padded_taps(window.y, line) * padded_taps(window.x, column)
                                      : taps.rows * taps.columns;
    const auto average = [&](Index channel, auto vectors, auto lanes) EF_LAMBDA {
      constexpr int kVectors = decltype(vectors)::value;
      F sums[kVectors] = {};
      taps.each([&](Index at) EF_LAMBDA {
        EF_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] +=
            lanes.load(image + at + channel + v * kWidth);
      });
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        lanes.store(out + column * channels + channel + v * kWidth,
                    sums[v] / static_cast<float>(count));
      }
    };
    each_few_vectors(channels, average);
  });
}

void fold_line(const Window& window, Index line, const float* windows, float* out) {
  const WindowAxis& x = window.x;
  const Index channels = window.channels;
  const Index window_size = window.taps() * channels;
  const auto tiles = [](const WindowAxis& axis) {
    return axis.size == axis.stride && axis.dilation == 1 && !axis.before &&
           axis.count * axis.size == axis.length;
  };
  if (tiles(x) && tiles(window.y)) {
    const Index run = x.size * channels;
    const Index first = line / window.y.size * x.count * window_size + line % window.y.size * run;
    return copy_words(windows + first, window_size, out, run, x.count, run);
  }
  std::memset(out, 0, window.line_size() * sizeof(float));
  for (Index tap_row = 0; tap_row < window.y.size; ++tap_row) {
    const Index place = line + window.y.before - tap_row * window.y.dilation;
    const Index row = place / window.y.stride;
    if (place < 0 || place % window.y.stride != 0 || row >= window.y.count) continue;
    const float* source = windows + row * x.count * window_size + tap_row * x.size * channels;
    for (Index column = 0; column < x.count; ++column, source += window_size) {
      for (Index tap = x.first_tap(column), end = x.end_tap(column); tap < end; ++tap) {
        const float* from = source + tap * channels;
        float* to = out + (x.start(column) + tap * x.dilation) * channels;
        each_vector(channels, [&](Index i, auto lanes) EF_LAMBDA {
          lanes.store(to + i, lanes.load(to + i) + lanes.load(from + i));
        });
      }
    }
  }
}

}  // namespace edgeflow::EF_ISA
