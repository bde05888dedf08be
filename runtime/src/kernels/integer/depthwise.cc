#include "kernels/integer/depthwise.h"

#include "kernels/integer/unrolled.h"
#include "simd/integer.h"

#if defined(EF_NEON_LOOPS) || defined(EF_NEON32_LOOPS)
#include "kernels/neon/depthwise_shorts.h"
#elif defined(__wasm__)
#include "kernels/wasm/depthwise_pairs.h"
#endif

namespace edgeflow::EF_ISA {
namespace {

// One vector of channels.
struct Channels {
  const IntegerDepthwise& depthwise;
  Index first;
  Index lanes;

  EF_INLINE I weights(Index number) const {
    const int8_t* zero_points = depthwise.weight_zero_points;
    return load_signed(depthwise.weights + number * depthwise.window.channels + first) -
           (zero_points ? load_signed(zero_points + first) : I{});
  }
  // Takes the input's zero point out of a sum.
  EF_INLINE I start() const {
    I sum = {};
    for (Index number = 0; number < depthwise.window.taps(); ++number) sum -= weights(number);
    return sum * depthwise.zero_point;
  }
};

// Calls sum(the first window's corner, totals) for each few windows, and rounds what it gives.
template <typename Sum>
EF_INLINE void each_window(const Channels& channels, const uint8_t* staged, Index lines,
                           uint8_t* out, const Sum& sum) {
  const IntegerDepthwise& depthwise = channels.depthwise;
  const Index pixel = depthwise.window.channels;
  const Index count = depthwise.window.x.count;
  const Index step = kWindowsAtOnce * depthwise.window.x.stride * pixel;
  const Index line_step = depthwise.window.y.stride * depthwise.window.line_size();
  const Index lanes = channels.lanes;
  const F scale = load_first(depthwise.scales + channels.first, lanes);
  const F bias = load_first(depthwise.bias + channels.first, lanes);
  const Narrower narrow(depthwise.range);
  // Summing and rounding are both long chains. In separate loops, each overlaps with the next.
  constexpr Index kBatch = tuning::kSpecializes ? 16 : 1;
  for (Index line = 0; line < lines; ++line) {
    const uint8_t* from = staged + line * line_step + channels.first;
    uint8_t* to = out + line * count * pixel + channels.first;
    for (Index left = count; left > 0;) {
      const Index batch = lesser(divide_up(left, kWindowsAtOnce), kBatch);
      F totals[kBatch][kWindowsAtOnce];
      for (Index b = 0; b < batch; ++b, from += step) sum(from, totals[b]);
      for (Index b = 0; b < batch; ++b, left -= kWindowsAtOnce, to += kWindowsAtOnce * pixel) {
        const auto rounded = [&](int i)
                                 EF_LAMBDA { return nearest((totals[b][i] + bias) * scale); };
        const I bytes = narrow(rounded(0), rounded(1), rounded(2), rounded(3));
        unrolled<kWindowsAtOnce>([&](auto i) EF_LAMBDA {
          if (i < left) store_quarters<decltype(i)::value, 1>(to + i * pixel, bytes, lanes);
        });
      }
    }
  }
}

// The weights stay in registers, and each pixel is read once for all its windows. Floats multiply
// faster than int32s, and are exact here: no sum of 25 taps reaches 2^24.
template <int kSize, int kStride>
void slide(const Channels& channels, const uint8_t* staged, Index lines, uint8_t* out) {
  const Index pixel = channels.depthwise.window.channels;
  const Index line = channels.depthwise.window.line_size();
  F weights[kSize * kSize];
  for (int tap = 0; tap < kSize * kSize; ++tap) weights[tap] = to_float(channels.weights(tap));
  const F start = to_float(channels.start());
  each_window(channels, staged, lines, out, [&](const uint8_t* from, F* totals) EF_LAMBDA {
    F sums[kWindowsAtOnce] = {start, start, start, start};
    EF_UNROLL for (int x = 0; x < (kWindowsAtOnce - 1) * kStride + kSize; ++x, from += pixel) {
      EF_UNROLL for (int y = 0; y < kSize; ++y) {
        const F value = to_float(load_unsigned(from + y * line));
        EF_UNROLL for (int i = 0; i < kWindowsAtOnce; ++i) {
          const int tap = x - i * kStride;
          if (tap >= 0 && tap < kSize) sums[i] = fma(value, weights[y * kSize + tap], sums[i]);
        }
      }
    }
    EF_UNROLL for (int i = 0; i < kWindowsAtOnce; ++i) totals[i] = sums[i];
  });
}

void convolve_any(const Channels& channels, const uint8_t* staged, Index lines, uint8_t* out) {
  const Window window = channels.depthwise.window;
  const Index next = window.x.stride * window.channels;
  const I start = channels.start();
  each_window(channels, staged, lines, out, [&](const uint8_t* corner, F* totals) EF_LAMBDA {
    I sums[kWindowsAtOnce] = {start, start, start, start};
    for (Index y = 0, tap = 0; y < window.y.size; ++y) {
      const uint8_t* row = corner + y * window.y.dilation * window.line_size();
      for (Index x = 0; x < window.x.size; ++x, ++tap) {
        const uint8_t* from = row + x * window.x.dilation * window.channels;
        const I weights = channels.weights(tap);
        EF_UNROLL for (int i = 0; i < kWindowsAtOnce; ++i) {
          sums[i] += load_unsigned(from + i * next) * weights;
        }
      }
    }
    EF_UNROLL for (int i = 0; i < kWindowsAtOnce; ++i) totals[i] = to_float(sums[i]);
  });
}

}  // namespace

void depthwise_staged(const IntegerDepthwise& depthwise, const uint8_t* staged, Index lines,
                      uint8_t* out) {
#if defined(EF_NEON_LOOPS) || defined(EF_NEON32_LOOPS)
  if (convolve_shorts(depthwise, staged, lines, out)) return;
#endif
  const Window& window = depthwise.window;
  auto kernel = convolve_any;
#if defined(__wasm__)
  if (convolve_pairs(depthwise, staged, lines, out)) return;
#else
  if constexpr (tuning::kSpecializes && kHasFloatVectors) {
    const bool dense = window.x.stride == 1;
    if (slides(window) && window.x.size == 3) kernel = dense ? slide<3, 1> : slide<3, 2>;
    if (slides(window) && window.x.size == 5) kernel = dense ? slide<5, 1> : slide<5, 2>;
  }
#endif
  for (Index first = 0; first < window.channels; first += kWidth) {
    kernel({depthwise, first, lesser(window.channels - first, kWidth)}, staged, lines, out);
  }
}

}  // namespace edgeflow::EF_ISA
