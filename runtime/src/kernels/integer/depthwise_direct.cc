// Depthwise convolution by dot products: a column of a window is interleaved into quads, and slid
// along the line through all the windows that hold it.
#include "kernels/integer/depthwise.h"
#include "simd/integer.h"

#if defined(EF_NEON_LOOPS)
#include "kernels/neon/depthwise_line_pairs.h"
#endif

namespace edgeflow::EF_ISA {
namespace {

// For kBytes channels, which are four vectors of sums.
template <typename Dot, int kSize, int kStride>
class Slider {
 public:
  EF_INLINE Slider(const IntegerDepthwise& depthwise, Index channel) : window_(depthwise.window) {
    store_bytes(padding_, repeated(depthwise.zero_point));
    typename Dot::Sum of_zeros[4];
    EF_UNROLL for (auto& sum : of_zeros) sum = Dot::start(I{});
    EF_UNROLL for (int word = 0; word < kWords; ++word) {
      EF_UNROLL for (int x = 0; x < kSize; ++x) {
        I rows[4] = {};
        EF_UNROLL for (int y = 0; y < kSize; ++y) {
          if (y / 4 != word) continue;
          rows[y % 4] =
              load_bytes(depthwise.weights + (y * kSize + x) * window_.channels + channel);
        }
        Dot::interleave(rows, weights_[word][x]);
        EF_UNROLL for (int j = 0; j < 4; ++j) {
          of_zeros[j] = Dot::add(of_zeros[j], shifted(load_bytes(padding_)), weights_[word][x][j]);
        }
      }
    }
    EF_UNROLL for (int j = 0; j < 4; ++j) {
      const Index lanes = clamped(window_.channels - j * kWidth, 0, kWidth);
      starts_[j] = -Dot::total(of_zeros[j]);
      scales_[j] = load_first(depthwise.scales + channel + j * kWidth, lanes);
      bias_[j] = load_first(depthwise.bias + channel + j * kWidth, lanes);
    }
    Dot::spread(scales_);
    Dot::spread(bias_);
  }

  // `out` points at `channel`, which is the first of the channels.
  template <typename Narrow>
  EF_INLINE void compute_line(const LineRing& image, Index channel, Index line, Index lanes,
                              const Narrow& narrow, uint8_t* out) const {
    const Index pixel = window_.channels;
    const Index width = window_.x.length;
    const uint8_t* data = static_cast<const uint8_t*>(image.data) + channel;
    const uint8_t* rows[kSize];
    Index masks[kSize];
    EF_UNROLL for (int y = 0; y < kSize; ++y) {
      const Index place = window_.y.start(line) + y;
      const bool inside = place >= 0 && place < window_.y.length;
      rows[y] = inside ? data + image.slot(place) * width * pixel : padding_;
      masks[y] = inside ? -1 : 0;
    }
    typename Dot::Sum sums[kOpen][4] = {};
    // Each step reads the last columns of one window, which finishes it.
    Index x = window_.x.start(1 - kOpen) + kSize - kStride;
    const auto step = [&]() EF_LAMBDA {
      EF_UNROLL for (int j = 0; j < 4; ++j) {
        EF_UNROLL for (int k = 0; k + 1 < kOpen; ++k) sums[k][j] = sums[k + 1][j];
        sums[kOpen - 1][j] = Dot::start(starts_[j]);
      }
      EF_UNROLL for (int tap = kSize - kStride; tap < kSize; ++tap, ++x) {
        I column[kSize];
        if (__builtin_expect(static_cast<size_t>(x) < static_cast<size_t>(width), 1)) {
          EF_UNROLL for (int y = 0; y < kSize; ++y) {
            column[y] = load_first_bytes(rows[y] + (x * pixel & masks[y]), lanes);
          }
        } else {
          EF_UNROLL for (I& bytes : column) bytes = load_bytes(padding_);
        }
        add_column(column, tap, sums);
      }
    };
    for (int k = 1; k < kOpen; ++k) step();
    for (Index left = window_.x.count; left > 0; --left, out += pixel) {
      step();
      const auto rounded = [&](int j) EF_LAMBDA {
        return nearest((to_float(Dot::total(sums[0][j])) + bias_[j]) * scales_[j]);
      };
      store_quarters<0, 4>(out, narrow.from_quads(rounded(0), rounded(1), rounded(2), rounded(3)),
                           lanes);
    }
  }

 private:
  static constexpr int kWords = divide_up(kSize, 4);
  // The windows that one step's columns are in.
  static constexpr int kOpen = divide_up(kSize, kStride);

  static EF_INLINE I repeated(uint8_t byte) { return bits_as<I>(Unsigned{} + byte * 0x01010101U); }
  static EF_INLINE I shifted(I bytes) { return bytes ^ repeated(Dot::kShift); }

  // The column is at `tap` in the first of the open windows.
  EF_INLINE void add_column(const I (&column)[kSize], int tap,
                            typename Dot::Sum (&sums)[kOpen][4]) const {
    EF_UNROLL for (int word = 0; word < kWords; ++word) {
      // Rows past the last have weights of 0.
      I rows[4];
      EF_UNROLL for (int y = 0; y < 4; ++y) rows[y] =
          shifted(column[lesser(4 * word + y, kSize - 1)]);
      I quads[4];
      Dot::interleave(rows, quads);
      EF_UNROLL for (int k = 0; k < kOpen; ++k) {
        if (tap < k * kStride) continue;
        EF_UNROLL for (int j = 0; j < 4; ++j) {
          sums[k][j] = Dot::add(sums[k][j], quads[j], weights_[word][tap - k * kStride][j]);
        }
      }
    }
  }

  I weights_[kWords][kSize][4];
  I starts_[4];
  F scales_[4];
  F bias_[4];
  alignas(kBytes) uint8_t padding_[kBytes];
  Window window_;
};

template <typename Dot, int kSize, int kStride>
void slide(const IntegerDepthwise& depthwise, const LineRing& image, Index first, Index lines,
           uint8_t* out) {
  const Index channels = depthwise.window.channels;
  const Index line_size = depthwise.window.x.count * channels;
  const Narrower narrow(depthwise.range);
  for (Index done = 0; done < channels; done += kBytes) {
    // The last vector goes back over some channels, rather than being a part of one.
    const Index channel = lesser(done, greater(channels - kBytes, 0));
#if defined(EF_NEON_LOOPS)
    if constexpr (kSize == 3 && kStride == 1) {
      if (convolve_line_pairs(depthwise, image, channel, first, lines, out)) continue;
    }
#endif
    const Slider<Dot, kSize, kStride> slider(depthwise, channel);
    for (Index line = 0; line < lines; ++line) {
      uint8_t* to = out + line * line_size + channel;
      if (!kMasksBytes || channels >= kBytes) {
        slider.compute_line(image, channel, first + line, kBytes, narrow, to);
      } else {
        slider.compute_line(image, 0, first + line, channels, narrow, to);
      }
    }
  }
}

template <typename Dot>
DirectDepthwise kernel_for([[maybe_unused]] const IntegerDepthwise& depthwise) {
  if constexpr (Dot::kSuitsDepthwise) {
    const Window& window = depthwise.window;
    if (!Dot::available() || !slides(window) || depthwise.weight_zero_points) return nullptr;
    if (!kMasksBytes && window.channels < kBytes) return nullptr;
    if (window.x.size == 3) return window.x.stride == 1 ? slide<Dot, 3, 1> : slide<Dot, 3, 2>;
    return window.x.stride == 1 ? slide<Dot, 5, 1> : slide<Dot, 5, 2>;
  }
  return nullptr;
}

}  // namespace

DirectDepthwise direct_depthwise(const IntegerDepthwise& depthwise) {
  return kernel_for<QuadDot>(depthwise);
}

}  // namespace edgeflow::EF_ISA
