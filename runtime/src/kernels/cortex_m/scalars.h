// What the kernels of both cores do in ordinary registers.
#pragma once

#include <arm_acle.h>

#include "kernels/cortex_m/kernels.h"
#include "kernels/integer/byte_loops.h"

namespace edgeflow::cortex_m {

// At any alignment.
EF_INLINE uint32_t load_word(const void* from) { return static_cast<uint32_t>(load_bytes(from)); }

// Rounds to even. NaN gives 0, and a number that is too large gives one beyond any byte's range.
EF_INLINE int32_t nearest(float x) {
#if defined(__ARM_FP)
  asm("vcvtr.s32.f32 %0, %0" : "+t"(x));
  return bits_as<int32_t>(x);
#else
  return nearest_step(x);
#endif
}

// Rounds floats to the bytes of a ByteRange.
class ScalarRounder {
 public:
  EF_INLINE explicit ScalarRounder(ByteRange range)
      : zero_point_(range.zero_point),
        low_(range.low),
        high_(range.high),
        is_narrow_(range.low > 0 || range.high < UINT8_MAX) {}

  EF_INLINE uint8_t operator()(float x) const {
    const Index byte = __usat(__qadd(nearest(x), zero_point_), 8);
    return static_cast<uint8_t>(__builtin_expect(is_narrow_, 0) ? clamped(byte, low_, high_)
                                                                : byte);
  }

 private:
  int32_t zero_point_;
  int32_t low_;
  int32_t high_;
  bool is_narrow_;
};

// Up to 16 columns of a product's weights.
struct Panel {
  const int8_t* weights;
  Index quad_step;
  Index columns;
};

// A depthwise kernel sums this many channels at once, from a table of up to 7x7 taps on the stack.
constexpr Index kChannelsAtOnce = 4;
constexpr Index kMostTabledTaps = 49;

// Calls visit(tap, its distance from the window's corner, its weights) for each tap.
template <typename Visit>
EF_INLINE void each_tap(const IntegerDepthwise& depthwise, Index channel, const Visit& visit) {
  const Window& window = depthwise.window;
  const int8_t* weights = depthwise.weights + channel;
  for (Index y = 0, tap = 0; y < window.y.size; ++y) {
    Index offset = y * window.y.dilation * window.line_size();
    for (Index x = 0; x < window.x.size; ++x, ++tap, weights += window.channels) {
      visit(tap, offset, weights);
      offset += window.x.dilation * window.channels;
    }
  }
}

}  // namespace edgeflow::cortex_m
