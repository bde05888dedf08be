// Depthwise convolution of bytes. See the converter's `integer_depthwise`.
#pragma once

#include "kernels/integer/staging.h"
#include "simd/byte_range.h"

namespace edgeflow {

// The staged kernel computes this many neighbouring windows at once, so it reads past a line's
// last.
constexpr int kWindowsAtOnce = 4;

// The weights, their zero points and the staged image may be read a vector past their ends.
struct IntegerDepthwise {
  Window window;
  const int8_t* weights = nullptr;
  const int8_t* weight_zero_points = nullptr;
  const float* scales = nullptr;
  const float* bias = nullptr;
  uint8_t zero_point = 0;
  ByteRange range;
};

// Whether there are kernels for just this shape of window.
EF_INLINE bool slides(const Window& window) {
  const WindowAxis& x = window.x;
  return (x.size == 3 || x.size == 5) && window.y.size == x.size && x.stride <= 2 &&
         x.dilation == 1 && window.y.dilation == 1;
}

// Computes `lines` lines of results, from the line `first` on, straight from the image.
using DirectDepthwise = void (*)(const IntegerDepthwise& depthwise, const LineRing& image,
                                 Index first, Index lines, uint8_t* out);

namespace EF_ISA {

// Null where the instruction set has none for this convolution.
DirectDepthwise direct_depthwise(const IntegerDepthwise& depthwise);
// Computes `lines` lines of results from the staged lines under them. The window has its
// padding inside.
void depthwise_staged(const IntegerDepthwise& depthwise, const uint8_t* staged, Index lines,
                      uint8_t* out);

}  // namespace EF_ISA
}  // namespace edgeflow
