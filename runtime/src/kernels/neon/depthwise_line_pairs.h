// Depthwise convolution of bytes with sdot, for 3x3 windows at a stride of 1, two lines at once.
//
// The two lines lie over four of the image. So each column of those fills a quad, which serves both
// lines: the upper one's weights end in a zero, and the lower one's start with it.
#pragma once

#include "kernels/integer/depthwise.h"
#include "kernels/integer/unrolled.h"
#include "kernels/neon/quick_rounding.h"
#include "simd/neon/ordered.h"

namespace edgeflow::EF_ISA {

// For kBytes channels, which are four vectors of sums in each line.
class LinePairs {
 public:
  // Gives false if these channels cannot be rounded quickly.
  EF_INLINE bool prepare(const IntegerDepthwise& depthwise, Index channel) {
    const I padding = I(vdupq_n_u8(depthwise.zero_point));
    store_bytes(padding_, padding);
    I of_zeros[4] = {};
    uint16x8_t sizes[4] = {};
    EF_UNROLL for (int x = 0; x < kSize; ++x) {
      I rows[4] = {};
      EF_UNROLL for (int y = 0; y < kSize; ++y) {
        rows[y] =
            load_bytes(depthwise.weights + (y * kSize + x) * depthwise.window.channels + channel);
      }
      I quads[4];
      QuadDot::interleave(rows, quads);
      EF_UNROLL for (int j = 0; j < 4; ++j) {
        weights_[x][j] = quads[j];
        weights_[x][4 + j] = I(Unsigned(quads[j]) << 8);
        of_zeros[j] = QuadDot::add(of_zeros[j], padding ^ signs(), quads[j]);
        sizes[j] = vpadalq_u8(sizes[j], uint8x16_t(vabsq_s8(int8x16_t(quads[j]))));
      }
    }
    for (int j = 0; j < 4; ++j) {
      const F bias = load(depthwise.bias + channel + j * kWidth);
      scales_[j] = load(depthwise.scales + channel + j * kWidth);
      if (!rounds_quickly(bias, scales_[j], I(vpaddlq_u16(sizes[j])) * UINT8_MAX)) return false;
      const Origin origin = origin_for(bias);
      starts_[j] = origin.bits - of_zeros[j];
      factors_[j] = origin.factor;
    }
    return true;
  }

  // Computes `line`, and the next if `both`. `out` points at `channel` in the first.
  template <bool kPlain>
  __attribute__((noinline)) void compute(const IntegerDepthwise& depthwise, const LineRing& image,
                                         Index channel, Index line, bool both, uint8_t* out) const {
    const Window& window = depthwise.window;
    const Index pixel = window.channels;
    const Index width = window.x.length;
    // A row outside the image is the padding, again and again.
    const uint8_t* rows[4];
    Index steps[4];
    EF_UNROLL for (int y = 0; y < 4; ++y) {
      const Index place = window.y.start(line) + y;
      const bool inside = place >= 0 && place < window.y.length && (both || y < kSize);
      const auto* data = static_cast<const uint8_t*>(image.data) + channel;
      rows[y] = inside ? data + image.slot(place) * window.line_size() : padding_;
      steps[y] = inside ? pixel : 0;
    }
    const auto load_inside = [&](I(&column)[4]) EF_LAMBDA {
      EF_UNROLL for (int y = 0; y < 4; ++y) {
        column[y] = ordered::load(rows[y]);
        ordered::advance(rows[y], steps[y]);
      }
    };
    const auto load_anywhere = [&](Index x, I(&column)[4]) EF_LAMBDA {
      if (x >= 0 && x < width) return load_inside(column);
      EF_UNROLL for (int y = 0; y < 4; ++y) column[y] = load_bytes(padding_);
    };

    const QuickNarrower<kPlain> narrow(depthwise.range);
    // A lone line's lower results go to the upper's place, which is then written properly.
    uint8_t* lower_out = both ? out + window.x.count * pixel : out;
    const auto step = [&](I(&first)[4], const I(&second)[4], I(&third)[4]) EF_LAMBDA {
      I bytes[2];
      compute_windows(first, second, third, narrow, bytes);
      ordered::store(lower_out, bytes[1]);
      ordered::advance(lower_out, pixel);
      ordered::store(out, bytes[0]);
      ordered::advance(out, pixel);
    };

    // The quads of the two columns before x.
    I even[4];
    I odd[4];
    I column[4];
    Index x = window.x.start(0);
    ordered::fence();
    load_anywhere(x++, column);
    interleave(column, even);
    load_anywhere(x++, column);
    interleave(column, odd);
    for (const Index end = x + window.x.count; x < end;) {
      // Two steps inside the image leave the quads in the registers where they were.
      for (const Index last = x < 0 ? x : lesser(end, width) - 1; x < last; x += 2) {
        load_inside(column);
        step(even, odd, column);
        load_inside(column);
        step(odd, even, column);
      }
      if (x == end) break;
      load_anywhere(x++, column);
      step(even, odd, column);
      unrolled<4>([&](auto j) EF_LAMBDA {
        const I newest = even[j];
        even[j] = odd[j];
        odd[j] = newest;
      });
    }
    ordered::fence();
  }

 private:
  static constexpr int kSize = 3;
  static constexpr int kSums = 8;
  // The weights do not fit the registers. Each is loaded this many instructions before its use.
  static constexpr int kAhead = 3;

  static EF_INLINE I signs() { return splat_int(static_cast<int32_t>(0x80808080)); }

  template <typename Vector>
  EF_INLINE I load_own(const Vector& member) const {
    const auto* place = reinterpret_cast<const char*>(&member);
    return ordered::load(this, place - reinterpret_cast<const char*>(this));
  }

  // QuadDot::interleave in eight steps and then four, which also make the bytes signed. The first
  // eight call meanwhile(i) each, for a load to issue beside them.
  template <typename Meanwhile>
  static EF_INLINE void zip_bytes(I (&column)[4], I (&pairs)[4], const Meanwhile& meanwhile) {
    EF_UNROLL for (int y = 0; y < 4; ++y) {
      column[y] = ordered::exclusive_or(column[y], signs());
      meanwhile(y);
    }
    EF_UNROLL for (int y = 0; y < 4; y += 2) {
      pairs[y / 2] = ordered::zip_low_bytes(column[y], column[y + 1]);
      meanwhile(4 + y);
      pairs[2 + y / 2] = ordered::zip_high_bytes(column[y], column[y + 1]);
      meanwhile(5 + y);
    }
  }
  static EF_INLINE void zip_pairs(const I (&pairs)[4], I (&quads)[4]) {
    quads[0] = ordered::zip_low_shorts(pairs[0], pairs[1]);
    quads[1] = ordered::zip_high_shorts(pairs[0], pairs[1]);
    quads[2] = ordered::zip_low_shorts(pairs[2], pairs[3]);
    quads[3] = ordered::zip_high_shorts(pairs[2], pairs[3]);
  }
  static EF_INLINE void interleave(I (&column)[4], I (&quads)[4]) {
    I pairs[4];
    zip_bytes(column, pairs, [](int) {});
    zip_pairs(pairs, quads);
  }

  // Computes one window of each line. Its first two columns are quads already, and its third
  // becomes quads in the place of the first.
  template <typename Narrow>
  EF_INLINE void compute_windows(I (&first)[4], const I (&second)[4], I (&third)[4],
                                 const Narrow& narrow, I (&bytes)[2]) const {
    I ahead[kAhead];
    I sums[kSums];
    EF_UNROLL for (int i = 0; i < kAhead; ++i) ahead[i] = load_own(weights_[0][i]);
    I pairs[4];
    zip_bytes(third, pairs, [&](int i) EF_LAMBDA { sums[i] = load_own(starts_[i % 4]); });
    add_column<0>(first, ahead, sums);
    zip_pairs(pairs, first);
    add_column<1>(second, ahead, sums);
    add_column<2>(first, ahead, sums);

    I factors[4];
    I scales[4];
    EF_UNROLL for (int j = 0; j < 4; ++j) factors[j] = load_own(factors_[j]);
    EF_UNROLL for (int i = 0; i < kSums; ++i) {
      ordered::add_float_products(sums[i], factors[i % 4], I(splat(kOriginMultiplier)));
      if (i >= 4) scales[i - 4] = load_own(scales_[i - 4]);
    }
    EF_UNROLL for (int i = 0; i < kSums; ++i) {
      sums[i] = ordered::multiply_floats(sums[i], scales[i % 4]);
    }
    narrow(sums, bytes);
  }

  template <int kX>
  EF_INLINE void add_column(const I (&quads)[4], I (&ahead)[kAhead], I (&sums)[kSums]) const {
    unrolled<kSums>([&](auto i) EF_LAMBDA {
      constexpr int kNow = kX * kSums + decltype(i)::value;
      constexpr int kLater = kNow + kAhead;
      ordered::add_dots(sums[i], ahead[kNow % kAhead], quads[i % 4]);
      if constexpr (kLater < kSize * kSums) {
        ahead[kNow % kAhead] = load_own(weights_[kLater / kSums][kLater % kSums]);
      }
    });
  }

  // For each column of the window, the upper line's four vectors and then the lower's.
  I weights_[kSize][kSums];
  I starts_[4];
  F factors_[4];
  F scales_[4];
  uint8_t padding_[kBytes];
};

// Computes kBytes channels from `channel` on, as a DirectDepthwise does all. Gives false, and does
// nothing, if they need the general kernel.
inline bool convolve_line_pairs(const IntegerDepthwise& depthwise, const LineRing& image,
                                Index channel, Index first, Index lines, uint8_t* out) {
  LinePairs pairs;
  if (depthwise.window.y.stride != 1 || !pairs.prepare(depthwise, channel)) return false;
  const Index line_size = depthwise.window.x.count * depthwise.window.channels;
  const auto compute =
      is_plain(depthwise.range) ? &LinePairs::compute<true> : &LinePairs::compute<false>;
  for (Index line = 0; line < lines; line += 2) {
    (pairs.*compute)(depthwise, image, channel, first + line, line + 1 < lines,
                     out + line * line_size + channel);
  }
  return true;
}

}  // namespace edgeflow::EF_ISA
