// The commonest case of depthwise_pairs.h, for 8 channels at a time. It slides along a line, and
// widens each column once for all the windows that hold it. A column's upper two bytes are one
// pair, and its lowest is paired with that of the column before.
#pragma once

#include <initializer_list>

#include "kernels/integer/depthwise.h"
#include "simd/integer.h"

namespace edgeflow::EF_ISA {

class Slider3x3 {
 public:
  static constexpr Index kChannels = 8;

  EF_INLINE Slider3x3(const IntegerDepthwise& depthwise, Index channel)
      : pixel_(depthwise.window.channels), line_(depthwise.window.line_size()) {
    const int8_t* given = depthwise.weight_zero_points;
    const v128_t zero_points = given ? wasm_i16x8_load8x8(given + channel) : v128_t{};
    const auto tap = [&](int y, int x) EF_LAMBDA {
      const int8_t* from = depthwise.weights + (3 * y + x) * pixel_ + channel;
      return wasm_i16x8_sub(wasm_i16x8_load8x8(from), zero_points);
    };
    EF_UNROLL for (int x = 0; x < 3; ++x) upper_[x] = paired(tap(0, x), tap(1, x));
    lowest_first_ = paired(v128_t{}, tap(2, 0));
    lowest_others_ = paired(tap(2, 1), tap(2, 2));
    const I minus = I(wasm_i16x8_splat(static_cast<int16_t>(-depthwise.zero_point)));
    for (const Halves& weights : {upper_[0], upper_[1], upper_[2], lowest_first_, lowest_others_}) {
      start_ = add(start_, {minus, minus}, weights);
    }
    EF_UNROLL for (int half = 0; half < 2; ++half) {
      scales_[half] = load(depthwise.scales + channel + half * kWidth);
      bias_[half] = load(depthwise.bias + channel + half * kWidth);
    }
  }

  template <int kStride>
  EF_INLINE void compute_line(const uint8_t* from, Index count, const Narrower& narrow,
                              uint8_t* to) const {
    Halves upper;
    v128_t lowest = {};
    v128_t lowest_before;
    const auto next_column = [&]() EF_LAMBDA {
      upper = paired(wasm_u16x8_load8x8(from), wasm_u16x8_load8x8(from + line_));
      lowest_before = lowest;
      lowest = wasm_u16x8_load8x8(from + 2 * line_);
      from += pixel_;
    };
    const auto open_window = [&]() EF_LAMBDA {
      return add(add(start_, upper, upper_[0]), paired(lowest_before, lowest), lowest_first_);
    };
    // The sums of the windows that have had one column, and two.
    next_column();
    Halves after_one = open_window();
    Halves after_two;
    if constexpr (kStride == 1) {
      next_column();
      after_two = add(after_one, upper, upper_[1]);
      after_one = open_window();
    }
#pragma nounroll
    for (; count > 0; --count, to += pixel_) {
      if constexpr (kStride == 2) {
        next_column();
        after_two = add(after_one, upper, upper_[1]);
      }
      next_column();
      const Halves sums =
          add(add(after_two, upper, upper_[2]), paired(lowest_before, lowest), lowest_others_);
      const I low = nearest((to_float(sums.low) + bias_[0]) * scales_[0]);
      const I high = nearest((to_float(sums.high) + bias_[1]) * scales_[1]);
      store_quarters<0, 2>(to, narrow(low, high, low, high), kChannels);
      if constexpr (kStride == 1) after_two = add(after_one, upper, upper_[1]);
      after_one = open_window();
    }
  }

 private:
  // Of the first four channels, and of the last four.
  struct Halves {
    I low = {};
    I high = {};
  };

  static EF_INLINE Halves paired(v128_t a, v128_t b) {
    return {I(wasm_i16x8_shuffle(a, b, 0, 8, 1, 9, 2, 10, 3, 11)),
            I(wasm_i16x8_shuffle(a, b, 4, 12, 5, 13, 6, 14, 7, 15))};
  }
  static EF_INLINE Halves add(Halves sums, Halves values, Halves weights) {
    return {PairDot::add(sums.low, values.low, weights.low),
            PairDot::add(sums.high, values.high, weights.high)};
  }

  Index pixel_;
  Index line_;
  Halves upper_[3];
  Halves lowest_first_;
  Halves lowest_others_;
  // Takes the input's zero point out of a sum.
  Halves start_;
  F scales_[2];
  F bias_[2];
};

// As depthwise_staged.
template <int kStride>
[[gnu::noinline]] void slide_3x3(const IntegerDepthwise& depthwise, const uint8_t* staged,
                                 Index lines, uint8_t* out) {
  const Window window = depthwise.window;
  const Narrower narrow(depthwise.range);
  for (Index done = 0; done < window.channels; done += Slider3x3::kChannels) {
    // The last vector goes back over some channels, rather than being a part of one.
    const Index channel = lesser(done, window.channels - Slider3x3::kChannels);
    const Slider3x3 slider(depthwise, channel);
    for (Index line = 0; line < lines; ++line) {
      slider.compute_line<kStride>(staged + line * window.y.stride * window.line_size() + channel,
                                   window.x.count, narrow,
                                   out + line * window.x.count * window.channels + channel);
    }
  }
}

}  // namespace edgeflow::EF_ISA
