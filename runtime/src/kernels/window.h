// The geometry of windows that slide over a channels-last image.
#pragma once

#include "base/index.h"

namespace edgeflow {

struct WindowAxis {
  Index length = 0;  // of the image
  Index size = 1;
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;  // padding
  Index after = 0;
  Index count = 0;  // of windows

  EF_INLINE Index extent() const { return (size - 1) * dilation + 1; }
  // The places under this many neighbouring windows.
  EF_INLINE Index span(Index windows) const { return (windows - 1) * stride + extent(); }
  EF_INLINE bool halves() const {
    return size == 2 && stride == 2 && dilation == 1 && before == 0 && 2 * count <= length;
  }
  // Where on the image a window's first tap is.
  EF_INLINE Index start(Index window) const { return window * stride - before; }
  // The first of a window's taps that is at `place` or beyond.
  EF_INLINE Index tap_from(Index window, Index place) const {
    const Index gap = greater(place - start(window), 0);
    return lesser(dilation == 1 ? gap : divide_up(gap, dilation), size);
  }
  // A window's taps that are on the image.
  EF_INLINE Index first_tap(Index window) const { return tap_from(window, 0); }
  EF_INLINE Index end_tap(Index window) const { return tap_from(window, length); }
};

struct Window {
  WindowAxis y;
  WindowAxis x;
  Index channels = 0;

  // Whether the windows are 2x2, side by side, and all on the image.
  EF_INLINE bool halves() const { return y.halves() && x.halves(); }
  EF_INLINE Index taps() const { return y.size * x.size; }
  EF_INLINE Index line_size() const { return x.length * channels; }
  EF_INLINE Index image_size() const { return y.length * line_size(); }
};

// Up to `capacity` neighbouring lines of one image, in a ring buffer. Line `first` belongs in slot
// 0, and so does line `first + capacity`. No line from `first + 2 * capacity` on is held.
struct LineRing {
  const void* data;
  Index first;
  Index capacity;

  EF_INLINE Index slot(Index line) const {
    return line - first < capacity ? line - first : line - first - capacity;
  }
};

}  // namespace edgeflow
