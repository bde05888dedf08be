// Staged depthwise convolution of bytes with NEON's multiply-add of int16s into int32s, for cores
// without a dot product, and for weights with zero points.
#pragma once

#include "kernels/integer/depthwise.h"
#include "simd/integer.h"

namespace edgeflow::EF_ISA {

constexpr Index kShortLanes = 8;

// Eight channels of four neighbouring windows make eight independent sums, so that a core which
// issues in order never waits for one.
template <int kSize, int kStride>
class ShortSlider {
 public:
  EF_INLINE ShortSlider(const IntegerDepthwise& depthwise, Index channel) {
    const int8_t* zero_points = depthwise.weight_zero_points;
    const int8x8_t zero_point = zero_points ? vld1_s8(zero_points + channel) : vdup_n_s8(0);
    int16x8_t total = {};
    for (int tap = 0; tap < kSize * kSize; ++tap) {
      const int8_t* weights = depthwise.weights + tap * depthwise.window.channels + channel;
      weights_[tap] = vsubl_s8(vld1_s8(weights), zero_point);
      total += weights_[tap];
    }
    const auto negated = static_cast<int16_t>(-depthwise.zero_point);
    starts_[0] = vmull_n_s16(vget_low_s16(total), negated);
    starts_[1] = vmull_high_n_s16(total, negated);
    EF_UNROLL for (int half = 0; half < 2; ++half) {
      bias_[half] = load(depthwise.bias + channel + half * kWidth);
      scales_[half] = load(depthwise.scales + channel + half * kWidth);
    }
  }

  // `from` is the corner of the first window, and `out` its result.
  EF_INLINE void compute_line(const Window& window, const uint8_t* from, const Narrower& narrow,
                              uint8_t* out) const {
    const Index pixel = window.channels;
    const Index line = window.line_size();
    for (Index left = window.x.count; left > 0; left -= kWindowsAtOnce) {
      I sums[kSums];
      EF_UNROLL for (int i = 0; i < kSums; ++i) sums[i] = starts_[i % 2];
      EF_UNROLL for (int y = 0; y < kSize; ++y) add_row(from + y * line, pixel, y, sums);
      F values[kSums];
      EF_UNROLL for (int i = 0; i < kSums; ++i) values[i] = to_float(sums[i]);
      EF_UNROLL for (int i = 0; i < kSums; ++i) values[i] += bias_[i % 2];
      EF_UNROLL for (int i = 0; i < kSums; ++i) values[i] *= scales_[i % 2];
      EF_UNROLL for (int i = 0; i < kSums; ++i) sums[i] = nearest(values[i]);
      const uint8x16_t bytes[] = {uint8x16_t(narrow(sums[0], sums[1], sums[2], sums[3])),
                                  uint8x16_t(narrow(sums[4], sums[5], sums[6], sums[7]))};
      // Windows past the line's end go to its last place, which is then written properly.
      EF_UNROLL for (int i = kWindowsAtOnce - 1; i >= 0; --i) {
        vst1_u8(out + lesser(i, left - 1) * pixel,
                i % 2 ? vget_high_u8(bytes[i / 2]) : vget_low_u8(bytes[i / 2]));
      }
      from += pixel * kWindowsAtOnce * kStride;
      out += pixel * kWindowsAtOnce;
    }
  }

 private:
  static constexpr int kSums = 2 * kWindowsAtOnce;
  static constexpr int kPixels = (kWindowsAtOnce - 1) * kStride + kSize;

  EF_INLINE void add_row(const uint8_t* from, Index pixel, int y, I (&sums)[kSums]) const {
    uint8x8_t bytes[kPixels];
    int16x8_t pixels[kPixels];
    EF_UNROLL for (int x = 0; x < kPixels; ++x) bytes[x] = vld1_u8(from + x * pixel);
    EF_UNROLL for (int x = 0; x < kPixels; ++x) pixels[x] = int16x8_t(vmovl_u8(bytes[x]));
    EF_UNROLL for (int x = 0; x < kSize; ++x) {
      const int16x8_t weights = weights_[y * kSize + x];
      EF_UNROLL for (int i = 0; i < kWindowsAtOnce; ++i) {
        const int16x8_t value = pixels[i * kStride + x];
        sums[2 * i] = vmlal_s16(sums[2 * i], vget_low_s16(value), vget_low_s16(weights));
        sums[2 * i + 1] = vmlal_high_s16(sums[2 * i + 1], value, weights);
      }
    }
  }

  int16x8_t weights_[kSize * kSize];
  I starts_[2];
  F bias_[2];
  F scales_[2];
};

// As depthwise_staged, for at least kShortLanes channels.
template <int kSize, int kStride>
__attribute__((noinline)) void slide_shorts(const IntegerDepthwise& depthwise,
                                            const uint8_t* staged, Index lines, uint8_t* out) {
  const Window window = depthwise.window;
  const Narrower narrow(depthwise.range);
  for (Index done = 0; done < window.channels; done += kShortLanes) {
    // The last vector goes back over some channels, rather than being a part of one.
    const Index channel = lesser(done, window.channels - kShortLanes);
    const ShortSlider<kSize, kStride> slider(depthwise, channel);
    for (Index line = 0; line < lines; ++line) {
      slider.compute_line(window, staged + line * window.y.stride * window.line_size() + channel,
                          narrow, out + line * window.x.count * window.channels + channel);
    }
  }
}

// Gives false, and does nothing, where there is no such kernel for this convolution.
inline bool convolve_shorts(const IntegerDepthwise& depthwise, const uint8_t* staged, Index lines,
                            uint8_t* out) {
  const Window& window = depthwise.window;
  if (!slides(window) || window.channels < kShortLanes) return false;
  const bool dense = window.x.stride == 1;
  auto kernel = dense ? slide_shorts<3, 1> : slide_shorts<3, 2>;
  if (window.x.size == 5) kernel = dense ? slide_shorts<5, 1> : slide_shorts<5, 2>;
  kernel(depthwise, staged, lines, out);
  return true;
}

}  // namespace edgeflow::EF_ISA
