// Sums, products, pools and quantization of bytes.
#include "kernels/cortex_m/core.h"

namespace edgeflow::cortex_m {
namespace {

// combine(x, y) takes the elements of both operands, less their zero points.
template <typename Combine>
EF_INLINE void combine_rows(const ByteRows a, const ByteRows b, ByteRange range, Index rows,
                            Index columns, uint8_t* out, const Combine& combine) {
  const Rounder round(range);
  for (Index row = 0; row < rows; ++row, out += columns) {
    const uint8_t* a_row = a.data + row * a.row_step;
    const uint8_t* b_row = b.data + row * b.row_step;
    each_lanes(columns, [&](Index i, auto lanes) EF_LAMBDA {
      const Ints x = a.step ? lanes.load(a_row + i) : Ints{} + int32_t{*a_row};
      const Ints y = b.step ? lanes.load(b_row + i) : Ints{} + int32_t{*b_row};
      lanes.store(out + i, round(combine(to_float(x - a.zero_point), to_float(y - b.zero_point))));
    });
  }
}

// Calls visit(pixel) for each pixel of the area.
template <typename Visit>
EF_INLINE void each_pixel(const ByteArea& area, const Visit& visit) {
  for (Index row = 0; row < area.rows; ++row) {
    const uint8_t* pixel = area.corner + row * area.row_step;
    for (Index left = area.columns; left > 0; --left, pixel += area.column_step) visit(pixel);
  }
}

// The pixels of the image that are under one window.
ByteArea area_under(const Window& window, const uint8_t* image, Index line, Index column) {
  const WindowAxis& y = window.y;
  const WindowAxis& x = window.x;
  const Index first_row = y.first_tap(line);
  const Index first_column = x.first_tap(column);
  ByteArea area = {image, y.end_tap(line) - first_row, y.dilation * window.line_size(),
                   x.end_tap(column) - first_column, x.dilation * window.channels};
  if (area.rows <= 0 || area.columns <= 0) return {};
  area.corner += (y.start(line) + first_row * y.dilation) * window.line_size() +
                 (x.start(column) + first_column * x.dilation) * window.channels;
  return area;
}

}  // namespace

void combine_bytes(bool multiplies, const ByteRows& a, const ByteRows& b, ByteRange range,
                   Index rows, Index columns, uint8_t* out) {
  const float a_scale = a.scale;
  const float b_scale = b.scale;
  if (multiplies) {
    combine_rows(a, b, range, rows, columns, out,
                 [=](Floats x, Floats y) EF_LAMBDA { return x * y * a_scale; });
  } else {
    combine_rows(a, b, range, rows, columns, out,
                 [=](Floats x, Floats y) EF_LAMBDA { return x * a_scale + y * b_scale; });
  }
}

void average_bytes(const ByteArea& area, const Averaging& averaging, Index count, Index channels,
                   uint8_t* out) {
  if (channels < kChannelsAtOnce) {
    return portable::average_bytes(area, averaging, count, channels, out);
  }
  constexpr int kVectors = kChannelsAtOnce / kLanes;
  const ScalarRounder round(averaging.range);
  const int32_t start = wrapping_multiply(area.rows * area.columns, -averaging.zero_point);
  for (Index done = 0; done < channels; done += kChannelsAtOnce) {
    // The last group goes back over some channels, rather than being a part of one.
    const Index channel = lesser(done, channels - kChannelsAtOnce);
    Ints sums[kVectors];
    EF_UNROLL for (Ints& sum : sums) sum = Ints{} + start;
    each_pixel(area, [&](const uint8_t* pixel) EF_LAMBDA {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[v] = wrapping_add(sums[v], WholeVector::load(pixel + channel + v * kLanes));
      }
    });
    int32_t totals[kChannelsAtOnce];
    std::memcpy(totals, sums, sizeof(totals));
    for (int c = 0; c < kChannelsAtOnce; ++c) {
      out[channel + c] =
          round(static_cast<float>(totals[c]) * averaging.scale / static_cast<float>(count));
    }
  }
}

void max_pool_bytes(const Window& window, Index line, const uint8_t* image, uint8_t flip,
                    uint8_t* out) {
  constexpr Index kPacked = sizeof(PackedBytes);
  const Index channels = window.channels;
  // Flipping the top bit turns the order of int8 into that of uint8.
  const PackedBytes flips = repeat_byte(flip);
  for (Index column = 0; column < window.x.count; ++column, out += channels) {
    const ByteArea area = area_under(window, image, line, column);
    for (Index channel = 0; channel < channels; channel += kPacked) {
      const Index count = lesser(channels - channel, kPacked);
      PackedBytes best = {};
      each_pixel(area, [&](const uint8_t* pixel) EF_LAMBDA {
        best = larger_bytes(best, load_packed(pixel + channel, count) ^ flips);
      });
      store_packed(out + channel, best ^ flips, count);
    }
  }
}

// Helium has no division of vectors.
void quantize_bytes(const float* from, float scale, uint8_t zero_point, uint8_t flip, Index count,
                    uint8_t* out) {
  const ScalarRounder round({static_cast<uint8_t>(zero_point ^ flip)});
  for (Index i = 0; i < count; ++i) out[i] = round(from[i] / scale) ^ flip;
}

}  // namespace edgeflow::cortex_m
