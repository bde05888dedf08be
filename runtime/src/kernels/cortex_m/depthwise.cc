// Depthwise convolution of bytes: four channels at a time pass all the windows of a band.
#include "kernels/cortex_m/core.h"

namespace edgeflow::cortex_m {
namespace {

constexpr int kVectors = kChannelsAtOnce / kLanes;

[[gnu::noinline]] void convolve_channels(const IntegerDepthwise& depthwise, Index channel,
                                         const uint8_t* staged, Index lines, uint8_t* out) {
  const TapTable taps(depthwise, channel);
  const Rounder round(depthwise.range);
  Floats scales[kVectors];
  Floats biases[kVectors];
  EF_UNROLL for (int v = 0; v < kVectors; ++v) {
    scales[v] = WholeVector::load(depthwise.scales + channel + v * kLanes);
    biases[v] = WholeVector::load(depthwise.bias + channel + v * kLanes);
  }
  const Window& window = depthwise.window;
  const Index pixel = window.channels;
  const Index step = window.x.stride * pixel;
  out += channel;
  for (Index line = 0; line < lines; ++line) {
    const uint8_t* corner = staged + line * window.y.stride * window.line_size() + channel;
    for (Index left = window.x.count; left > 0; left -= TapTable::kWindows) {
      Ints sums[TapTable::kWindows][kVectors];
      taps.sum(corner, step, sums);
      corner += TapTable::kWindows * step;
      EF_UNROLL for (int i = 0; i < TapTable::kWindows; ++i) {
        if (i >= left) break;
        EF_UNROLL for (int v = 0; v < kVectors; ++v) {
          WholeVector::store(out + v * kLanes,
                             round((to_float(sums[i][v]) + biases[v]) * scales[v]));
        }
        out += pixel;
      }
    }
  }
}

}  // namespace

void depthwise_staged(const IntegerDepthwise& depthwise, const uint8_t* staged, Index lines,
                      uint8_t* out) {
  const Index channels = depthwise.window.channels;
  if (channels < kChannelsAtOnce || depthwise.window.taps() > kMostTabledTaps) {
    return portable::depthwise_staged(depthwise, staged, lines, out);
  }
  for (Index done = 0; done < channels; done += kChannelsAtOnce) {
    // The last group goes back over some channels, rather than being a part of one.
    convolve_channels(depthwise, lesser(done, channels - kChannelsAtOnce), staged, lines, out);
  }
}

}  // namespace edgeflow::cortex_m
