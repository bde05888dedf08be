// The attributes and shapes of ops with a sliding window.
#pragma once

#include "kernels/window.h"
#include "ops/op.h"

namespace edgeflow {

// The attributes that every op with a window has.
struct WindowAttributes {
  const int (&strides)[2];
  const int (&dilations)[2];
  Padding padding;
  const int (&pads)[4];
};

template <typename Attributes>
WindowAttributes window_attributes(const Attributes& attributes) {
  return {attributes.strides, attributes.dilations, attributes.padding, attributes.pads};
}

// Lays a window of `height` by `width` over images of [batch, height, width, channels].
Status lay_window(const WindowAttributes& attributes, Index height, Index width,
                  const Shape& images, Window& window);

template <typename Attributes>
Status read_window(const Attributes& attributes, Index height, Index width, const Shape& images,
                   Window& window) {
  return lay_window(window_attributes(attributes), height, width, images, window);
}

// For the ops that have the attribute `size`, having no weights to take it from.
template <typename Attributes>
Status read_window(const Attributes& attributes, const Shape& images, Window& window) {
  return read_window(attributes, attributes.size[0], attributes.size[1], images, window);
}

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
