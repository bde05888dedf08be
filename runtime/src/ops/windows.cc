#include "ops/windows.h"

#include <cstring>

namespace edgeflow {
namespace {

enum class Padding : uint8_t { kExplicit, kSameUpper, kSameLower, kCeil };

// Bounds a window's extent, stride and padding, so that places cannot overflow.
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

}  // namespace

void read_window_size(Attributes& attributes, Window& window) {
  Index size[2];
  attributes.tuple(size, 2, 1, kLongest);
  window.y.size = size[0];
  window.x.size = size[1];
}

Status read_window(Attributes& attributes, const Shape& images, Window& window) {
  EF_REQUIRE(images.rank == 4, "it takes [batch, height, width, channels], not {}", images);
  Index strides[2];
  Index dilations[2];
  Index pads[4];
  attributes.tuple(strides, 2, 1, kLongest);
  attributes.tuple(dilations, 2, 1, kLongest);
  const Padding padding = attributes.choice(Padding::kCeil);
  attributes.tuple(pads, 4, 0, kLongest);
  window.channels = images[3];
  for (const int i : {0, 1}) {
    WindowAxis& axis = i ? window.x : window.y;
    axis = {images[1 + i], axis.size, strides[i], dilations[i], pads[i], pads[i + 2], 0};
    EF_TRY(lay_over(padding, axis));
  }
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

void copy_with_padding(const Op& op, const Window& window, int fill, void* to) {
  const Tensor& x = op.input(0);
  const Window padded = with_padding_inside(window);
  const Index size = size_of(x.type);
  const Index bytes = window.line_size() * size;
  const Index padded_bytes = padded.line_size() * size;
  const Index margin = window.x.before * window.channels * size;
  each_line(op, padded.y.length, [&](Index image, Index line, Index at) {
    char* target = static_cast<char*>(to) + at * padded_bytes;
    const Index source = line - window.y.before;
    if (source < 0 || source >= window.y.length) {
      std::memset(target, fill, padded_bytes);
      return;
    }
    std::memset(target, fill, margin);
    copy_bytes(target + margin, x.as<char>() + (image * window.y.length + source) * bytes, bytes);
    std::memset(target + margin + bytes, fill, padded_bytes - margin - bytes);
  });
}

}  // namespace edgeflow
