// The attributes and shapes of ops with a sliding window.
#pragma once

#include "kernels/window.h"
#include "ops/op.h"

namespace edgeflow {

// Reads the attribute `size`, for the ops that have no weights to take it from.
void read_window_size(Attributes& attributes, Window& window);
// Reads `strides`, `dilations`, `padding` and `pads`, and lays the window, whose size is set, over
// images of [batch, height, width, channels].
Status read_window(Attributes& attributes, const Shape& images, Window& window);

// The same windows over a copy of the image that has its padding around it.
Window with_padding_inside(const Window& window);
// Makes that copy, of all the images of operand 0. `fill` is the byte that the padding holds.
void copy_with_padding(const Op& op, const Window& window, int fill, void* to);
// The part of that copy which is under the lines of windows from `first` to `end`.
void pad_lines(const Window& window, Index element_size, const LineRing& image, Index first,
               Index end, int fill, void* to);

// Calls visit(image, line, the line's number among all images) for `lines` lines of every image.
template <typename Visit>
void each_line(const Op& op, Index lines, const Visit& visit) {
  op.parallel(op.input(0).shape[0] * lines, [&](Index begin, Index end, int /*thread*/) {
    for (Index at = begin; at < end; ++at) visit(at / lines, at % lines, at);
  });
}

}  // namespace edgeflow
