// How a convolution reads a window as one row of a matrix product.
//
// The image is channels-last, so the taps of a window's row lie side by side: a 3x3 window over 8
// channels is three runs of 24 elements, a line apart. With dilation or groups there are gaps
// between the taps, and each tap is a run of its own.
#pragma once

#include "kernels/window.h"
#include "ops/windows.h"

namespace edgeflow {

class WindowRuns {
 public:
  WindowRuns(const Window& window, Index groups)
      : padded_(with_padding_inside(window)),
        groups_(groups),
        taps_in_run_(window.x.dilation == 1 && groups == 1 ? window.x.size : 1) {}

  Index count() const { return capped_product(padded_.y.size, padded_.x.size / taps_in_run_); }
  Index length() const { return capped_product(taps_in_run_, padded_.channels / groups_); }
  // In elements from the window's corner, on an image that has its padding around it.
  Index offset(Index run) const {
    const Index tap = run * taps_in_run_;
    return tap / padded_.x.size * padded_.y.dilation * padded_.line_size() +
           tap % padded_.x.size * padded_.x.dilation * padded_.channels;
  }

 private:
  Window padded_;
  Index groups_;
  Index taps_in_run_;
};

// Whether the windows reach beyond the image.
inline bool has_padding(const Window& window) {
  const Window padded = with_padding_inside(window);
  return padded.y.length != window.y.length || padded.x.length != window.x.length;
}

// Whether each window is its own pixel, so that the images are a matrix as they lie.
inline bool is_pointwise(const Window& window) {
  const bool one_tap = window.y.size == 1 && window.x.size == 1;
  return one_tap && window.y.stride == 1 && window.x.stride == 1 && !has_padding(window);
}

}  // namespace edgeflow
