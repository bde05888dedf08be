#include "kernels/integer/depthwise.h"

#include "kernels/integer/unrolled.h"
#include "simd/integer.h"

namespace edgeflow::EF_ISA {
namespace {

// One vector of channels.
struct Channels {
  const IntegerDepthwise& depthwise;
  Index first;
  Index lanes;

  EF_INLINE const int8_t* tap(Index number) const {
    return depthwise.weights + number * depthwise.window.channels + first;
  }
  EF_INLINE I weights(Index number) const {
    const int8_t* zero_points = depthwise.weight_zero_points;
    return load_signed(tap(number)) - (zero_points ? load_signed(zero_points + first) : I{});
  }
};

// Two ways to hold a column of a window, in words of kRows taps. With one tap to a word, floats
// multiply faster than int32s, and are exact: no sum of 25 taps reaches 2^24.
struct FloatTaps {
  using Word = F;
  using Sum = F;
  static constexpr int kRows = 1;

  template <int>
  static EF_INLINE F pixels(const uint8_t* from, Index /*line*/) {
    return to_float(load_unsigned(from));
  }
  template <int>
  static EF_INLINE F weights(const Channels& channels, Index tap, Index /*row_taps*/) {
    return to_float(channels.weights(tap));
  }
  static EF_INLINE F repeated(uint8_t pixel) { return splat(pixel); }
  static EF_INLINE F start(I x) { return to_float(x); }
  static EF_INLINE F add(F sum, F x, F weights) { return fma(x, weights, sum); }
  static EF_INLINE I whole(F sum) { return to_int(sum); }
  static EF_INLINE F total(F sum) { return sum; }
};

template <typename Dot>
struct QuadTaps {
  using Word = I;
  using Sum = typename Dot::Sum;
  static constexpr int kRows = 4;

  template <int kUsed>
  static EF_INLINE I pixels(const uint8_t* from, Index line) {
    const uint8_t* rows[kUsed];
    EF_UNROLL for (int j = 0; j < kUsed; ++j) rows[j] = from + j * line;
    return Dot::template interleave<kUsed>(rows);
  }
  template <int kUsed>
  static EF_INLINE I weights(const Channels& channels, Index tap, Index row_taps) {
    return pixels<kUsed>(reinterpret_cast<const uint8_t*>(channels.tap(tap)),
                         row_taps * channels.depthwise.window.channels) &
           static_cast<int32_t>(0xFFFFFFFFU >> (32 - 8 * kUsed));
  }
  static EF_INLINE I repeated(uint8_t pixel) {
    return bits_as<I>(Unsigned{} + static_cast<uint32_t>(pixel ^ Dot::kShift) * 0x01010101U);
  }
  static EF_INLINE Sum start(I x) { return Dot::start(x); }
  static EF_INLINE Sum add(Sum sum, I x, I weights) { return Dot::add(sum, x, weights); }
  static EF_INLINE I whole(Sum sum) { return Dot::total(sum); }
  static EF_INLINE F total(Sum sum) { return to_float(Dot::total(sum)); }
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
  for (Index line = 0; line < lines; ++line) {
    const uint8_t* from = staged + line * line_step + channels.first;
    uint8_t* to = out + line * count * pixel + channels.first;
    for (Index left = count; left > 0; left -= kWindowsAtOnce) {
      F totals[kWindowsAtOnce];
      sum(from, totals);
      const auto rounded = [&](int i) EF_LAMBDA { return nearest((totals[i] + bias) * scale); };
      const I bytes = narrow(rounded(0), rounded(1), rounded(2), rounded(3));
      unrolled<kWindowsAtOnce>([&](auto i) EF_LAMBDA {
        if (i < left) store_quarters<decltype(i)::value, 1>(to + i * pixel, bytes, lanes);
      });
      from += step;
      to += kWindowsAtOnce * pixel;
    }
  }
}

// The weights stay in registers, and each column of pixels is read once for all its windows.
template <typename Taps, int kSize, int kStride>
void slide(const Channels& channels, const uint8_t* staged, Index lines, uint8_t* out) {
  constexpr int kWords = divide_up(kSize, Taps::kRows);
  const Index pixel = channels.depthwise.window.channels;
  const Index line = channels.depthwise.window.line_size();
  typename Taps::Word weights[kWords][kSize];
  typename Taps::Sum of_zeros = Taps::start(I{});
  unrolled<kWords>([&](auto word) EF_LAMBDA {
    constexpr int kTop = decltype(word)::value * Taps::kRows;
    EF_UNROLL for (int x = 0; x < kSize; ++x) {
      weights[word][x] = Taps::template weights<lesser(Taps::kRows, kSize - kTop)>(
          channels, kTop * kSize + x, kSize);
      of_zeros =
          Taps::add(of_zeros, Taps::repeated(channels.depthwise.zero_point), weights[word][x]);
    }
  });
  const typename Taps::Sum start = Taps::start(-Taps::whole(of_zeros));
  each_window(channels, staged, lines, out, [&](const uint8_t* from, F* totals) EF_LAMBDA {
    typename Taps::Sum sums[kWindowsAtOnce] = {start, start, start, start};
    EF_UNROLL for (int x = 0; x < (kWindowsAtOnce - 1) * kStride + kSize; ++x, from += pixel) {
      unrolled<kWords>([&](auto word) EF_LAMBDA {
        constexpr int kTop = decltype(word)::value * Taps::kRows;
        const auto taps =
            Taps::template pixels<lesser(Taps::kRows, kSize - kTop)>(from + kTop * line, line);
        EF_UNROLL for (int i = 0; i < kWindowsAtOnce; ++i) {
          const int tap = x - i * kStride;
          if (tap >= 0 && tap < kSize) sums[i] = Taps::add(sums[i], taps, weights[word][tap]);
        }
      });
    }
    EF_UNROLL for (int i = 0; i < kWindowsAtOnce; ++i) totals[i] = Taps::total(sums[i]);
  });
}

void convolve_any(const Channels& channels, const uint8_t* staged, Index lines, uint8_t* out) {
  const Window window = channels.depthwise.window;
  const Index next = window.x.stride * window.channels;
  I start = {};
  for (Index tap = 0; tap < window.taps(); ++tap) start -= channels.weights(tap);
  start *= channels.depthwise.zero_point;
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

using Kernel = void (*)(const Channels&, const uint8_t*, Index, uint8_t*);

bool slides(const Window& window) {
  const WindowAxis& x = window.x;
  return kWidth > 1 && (x.size == 3 || x.size == 5) && window.y.size == x.size && x.stride <= 2 &&
         x.dilation == 1 && window.y.dilation == 1;
}

template <typename Taps>
Kernel sliding_kernel(const WindowAxis& x) {
  if (x.size == 3) return x.stride == 1 ? slide<Taps, 3, 1> : slide<Taps, 3, 2>;
  return x.stride == 1 ? slide<Taps, 5, 1> : slide<Taps, 5, 2>;
}

template <typename Dot>
Kernel quad_kernel([[maybe_unused]] const IntegerDepthwise& depthwise) {
  if constexpr (Dot::kSuitsDepthwise) {
    if (Dot::available() && slides(depthwise.window) && !depthwise.weight_zero_points) {
      return sliding_kernel<QuadTaps<Dot>>(depthwise.window.x);
    }
  }
  return nullptr;
}

}  // namespace

Encoding depthwise_encoding(const IntegerDepthwise& depthwise) {
  return QuadDot::kShift != 0 && quad_kernel<QuadDot>(depthwise) ? Encoding::kSigned
                                                                 : Encoding::kUnsigned;
}

void depthwise_integers(const IntegerDepthwise& depthwise, const uint8_t* staged, Index lines,
                        uint8_t* out) {
  const Window& window = depthwise.window;
  Kernel kernel = quad_kernel<QuadDot>(depthwise);
  if constexpr (kWidth > 1) {
    if (!kernel && slides(window)) kernel = sliding_kernel<FloatTaps>(window.x);
  }
  if (!kernel) kernel = convolve_any;
  for (Index first = 0; first < window.channels; first += kWidth) {
    kernel({depthwise, first, lesser(window.channels - first, kWidth)}, staged, lines, out);
  }
}

}  // namespace edgeflow::EF_ISA
