// Depthwise convolution of bytes. See the converter's `integer_depthwise`.
#pragma once

#include "kernels/integer/byte_range.h"
#include "kernels/integer/staging.h"

namespace edgeflow {

// The kernel computes this many neighbouring windows at once, so it reads past a line's last.
constexpr int kWindowsAtOnce = 4;

// The weights, their zero points and the staged image may be read a vector past their ends.
struct IntegerDepthwise {
  // With its padding inside.
  Window window;
  const int8_t* weights = nullptr;
  const int8_t* weight_zero_points = nullptr;
  const float* scales = nullptr;
  const float* bias = nullptr;
  uint8_t zero_point = 0;
  ByteRange range;
};

EF_DECLARE_KERNELS(
    // How the image is to be staged.
    Encoding depthwise_encoding(const IntegerDepthwise& depthwise);
    // Computes `lines` lines of results from the staged lines under them.
    void depthwise_integers(const IntegerDepthwise& depthwise, const uint8_t* staged, Index lines,
                            uint8_t* out);)

}  // namespace edgeflow
