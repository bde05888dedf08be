#include "ops/windows.h"

#include <cstring>

namespace edgeflow {
namespace {

// Bounds a window's extent, as the loader does its stride and padding, so that places cannot
// overflow.
constexpr Index kLongest = Index{1} << 22;

Status lay_over(Padding padding, WindowAxis& axis) {
  EF_REQUIRE(axis.size >= 1 && capped_product(axis.size, axis.dilation) <= kLongest,
             "the window's size is not valid");
  if (padding == Padding::kSameUpper || padding == Padding::kSameLower) {
    axis.count = divide_up(axis.length, axis.stride);
    const Index total = greater((axis.count - 1) * axis.stride + axis.extent() - axis.length, 0);
    axis.before = padding == Padding::kSameUpper ? total / 2 : total - total / 2;
    axis.after = total - axis.before;
    return {};
  }
  const Index room = axis.length + axis.before + axis.after - axis.extent() + axis.stride;
  axis.count = room / axis.stride;
  if (padding == Padding::kCeil) {
    axis.count =
        lesser(divide_up(room, axis.stride), divide_up(axis.length + axis.before, axis.stride));
  }
  EF_REQUIRE(axis.count > 0, "a window of {} is larger than the input's {}", axis.extent(),
             axis.length);
  return {};
}

// The lines from `first` to `end`, which may be off the image, with padding at both their ends.
void copy_lines(const Window& window, Index element_size, const LineRing& image, Index first,
                Index end, int fill, char* to) {
  const Index bytes = window.line_size() * element_size;
  const Index padded_bytes = with_padding_inside(window).line_size() * element_size;
  const Index margin = window.x.before * window.channels * element_size;
  for (Index line = first; line < end; ++line, to += padded_bytes) {
    if (line < 0 || line >= window.y.length) {
      std::memset(to, fill, padded_bytes);
      continue;
    }
    std::memset(to, fill, margin);
    copy_bytes(to + margin, static_cast<const char*>(image.data) + image.slot(line) * bytes, bytes);
    std::memset(to + margin + bytes, fill, padded_bytes - margin - bytes);
  }
}

}  // namespace

Status lay_window(const WindowAttributes& attributes, Index height, Index width,
                  const Shape& images, Window& window) {
  EF_REQUIRE(images.rank == 4, "it takes [batch, height, width, channels], not {}", images);
  const auto& [strides, dilations, padding, pads] = attributes;
  window.channels = images[3];
  window.y = {images[1], height, strides[0], dilations[0], pads[0], pads[2], 0};
  window.x = {images[2], width, strides[1], dilations[1], pads[1], pads[3], 0};
  EF_TRY(lay_over(padding, window.y));
  EF_TRY(lay_over(padding, window.x));
  // Offsets are computed for places in the padding too.
  const Window padded = with_padding_inside(window);
  const Index reach = capped_product(padded.y.length + window.y.dilation,
                                     padded.x.length + window.x.dilation + window.x.stride,
                                     greater(window.channels, 1));
  if (reach > kMaxBytes) return fail(EF_OUT_OF_MEMORY, "the padded image would be over the limit");
  return {};
}

Window with_padding_inside(const Window& window) {
  Window padded = window;
  for (WindowAxis* axis : {&padded.y, &padded.x}) {
    axis->length =
        greater(axis->before + axis->length, (axis->count - 1) * axis->stride + axis->extent());
    axis->before = axis->after = 0;
  }
  return padded;
}

void pad_lines(const Window& window, Index element_size, const LineRing& image, Index first,
               Index end, int fill, void* to) {
  const WindowAxis& y = window.y;
  copy_lines(window, element_size, image, y.start(first), y.start(end - 1) + y.extent(), fill,
             static_cast<char*>(to));
}

void copy_with_padding(const Op& op, const Window& window, int fill, void* to) {
  const Tensor& x = op.input(0);
  const Window padded = with_padding_inside(window);
  const Index size = size_of(x.type);
  each_line(op, padded.y.length, [&](Index image, Index line, Index at) {
    const LineRing lines = {x.as<char>() + image * window.image_size() * size, 0, window.y.length};
    copy_lines(window, size, lines, line - window.y.before, line - window.y.before + 1, fill,
               static_cast<char*>(to) + at * padded.line_size() * size);
  });
}

}  // namespace edgeflow
