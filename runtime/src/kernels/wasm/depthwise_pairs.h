// Depthwise convolution of bytes in WebAssembly: 16 channels at a time, and two taps in each
// multiplication. The taps' bytes are interleaved and widened, so that a lane holds one channel of
// both.
#pragma once

#include "kernels/integer/depthwise.h"
#include "kernels/wasm/depthwise_3x3.h"
#include "simd/integer.h"

namespace edgeflow::EF_ISA {

// Enough for a window of 8 by 8.
constexpr Index kMostTapPairs = 32;

// The weights of two taps, and where their bytes are from a window's corner.
struct TapPair {
  I weights[4];
  Index offsets[2];
};

// Four vectors of int16 pairs, from two of bytes.
template <bool kSigned>
EF_INLINE void widen_pairs(I first, I second, I (&pairs)[4]) {
  const auto a = v128_t(first);
  const auto b = v128_t(second);
  const v128_t halves[] = {
      wasm_i8x16_shuffle(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
      wasm_i8x16_shuffle(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)};
  EF_UNROLL for (int h = 0; h < 2; ++h) {
    const v128_t x = halves[h];
    pairs[2 * h] = I(kSigned ? wasm_i16x8_extend_low_i8x16(x) : wasm_u16x8_extend_low_u8x16(x));
    pairs[2 * h + 1] =
        I(kSigned ? wasm_i16x8_extend_high_i8x16(x) : wasm_u16x8_extend_high_u8x16(x));
  }
}

// For the channels from `channel` on. An odd last tap is paired with weights of 0. `starts` takes
// the input's zero point out of the sums.
EF_INLINE void pair_weights(const IntegerDepthwise& depthwise, Index channel, TapPair* pair,
                            I (&starts)[4]) {
  const Index taps = depthwise.window.taps();
  const Index channels = depthwise.window.channels;
  const int8_t* given = depthwise.weight_zero_points;
  const I zeros = given ? load_bytes(given + channel) : I{};
  I zero_pairs[4];
  widen_pairs<true>(zeros, zeros, zero_pairs);
  const I minus_zero_point = I(wasm_i16x8_splat(static_cast<int16_t>(-depthwise.zero_point)));
  for (Index tap = 0; tap < taps; tap += 2, ++pair) {
    const int8_t* from = depthwise.weights + tap * channels + channel;
    I weights[4];
    widen_pairs<true>(load_bytes(from), tap + 1 < taps ? load_bytes(from + channels) : zeros,
                      weights);
    EF_UNROLL for (int j = 0; j < 4; ++j) {
      pair->weights[j] = I(wasm_i16x8_sub(v128_t(weights[j]), v128_t(zero_pairs[j])));
      starts[j] = PairDot::add(starts[j], minus_zero_point, pair->weights[j]);
    }
  }
}

// As depthwise_staged, but it gives false if the window has too many taps.
inline bool convolve_pairs(const IntegerDepthwise& depthwise, const uint8_t* staged, Index lines,
                           uint8_t* out) {
  const Window window = depthwise.window;
  const Index channels = window.channels;
  if (slides(window) && window.x.size == 3 && channels >= Slider3x3::kChannels) {
    (window.x.stride == 1 ? slide_3x3<1> : slide_3x3<2>)(depthwise, staged, lines, out);
    return true;
  }
  const Index count = divide_up(window.taps(), 2);
  if (count > kMostTapPairs) return false;
  TapPair pairs[kMostTapPairs];
  for (Index place = 0; place < 2 * count; ++place) {
    const Index tap = lesser(place, window.taps() - 1);
    pairs[place / 2].offsets[place % 2] =
        tap / window.x.size * window.y.dilation * window.line_size() +
        tap % window.x.size * window.x.dilation * channels;
  }
  const Narrower narrow(depthwise.range);
  const Index lanes = lesser(channels, kBytes);
  for (Index done = 0; done < channels; done += kBytes) {
    // The last vector goes back over some channels, rather than being a part of one.
    const Index channel = lesser(done, channels - lanes);
    I starts[4] = {};
    pair_weights(depthwise, channel, pairs, starts);
    F scales[4];
    F bias[4];
    EF_UNROLL for (int j = 0; j < 4; ++j) {
      const Index own = clamped(lanes - j * kWidth, 0, kWidth);
      scales[j] = own ? load_first(depthwise.scales + channel + j * kWidth, own) : zero();
      bias[j] = own ? load_first(depthwise.bias + channel + j * kWidth, own) : zero();
    }
    uint8_t* to = out + channel;
    for (Index line = 0; line < lines; ++line) {
      const uint8_t* corner = staged + line * window.y.stride * window.line_size() + channel;
      for (Index left = window.x.count; left > 0; --left) {
        I sums[4] = {starts[0], starts[1], starts[2], starts[3]};
        const TapPair* pair = pairs;
#pragma nounroll
        do {
          I values[4];
          widen_pairs<false>(load_bytes(corner + pair->offsets[0]),
                             load_bytes(corner + pair->offsets[1]), values);
          EF_UNROLL for (int j = 0; j < 4; ++j) {
            sums[j] = PairDot::add(sums[j], values[j], pair->weights[j]);
          }
        } while (++pair != pairs + count);
        const auto rounded = [&](int j) EF_LAMBDA {
          return nearest((to_float(sums[j]) + bias[j]) * scales[j]);
        };
        store_quarters<0, 4>(to, narrow(rounded(0), rounded(1), rounded(2), rounded(3)), lanes);
        corner += window.x.stride * channels;
        to += channels;
      }
    }
  }
  return true;
}

}  // namespace edgeflow::EF_ISA
