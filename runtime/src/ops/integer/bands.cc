#include "ops/integer/bands.h"

#include "ops/windows.h"

namespace edgeflow {

void Bands::lay_over(const Window& image, Index image_count) {
  window = image;
  images = image_count;
  if (with_padding_inside(image).y.length == 1 && image.y.length == 1) {
    window.y = image.x;
    window.x = image.y;
  }
  padded = with_padding_inside(window);
}

Status Bands::cut(Index most_lines, Index threads) {
  const Index total = window.y.count;
  count = divide_up(total, greater(most_lines, 1));
  if (images % threads) count = round_up(count, threads);
  lines = divide_up(total, count);
  count = divide_up(total, lines);
  // Kernels keep offsets into a band as int32s, of elements that may be two bytes wide.
  constexpr Index kLargestBand = Index{1} << 28;
  if (staged_size() <= kLargestBand) return {};
  return fail(EF_OUT_OF_MEMORY, "a window's lines would be over the limit of {} bytes",
              kLargestBand);
}

bool Bands::has_padding() const {
  return padded.y.length != window.y.length || padded.x.length != window.x.length;
}

Bands::Band Bands::band(const uint8_t* data, Index number) const {
  const Index image = number < count ? 0 : number / count;
  const Index line = (number - image * count) * lines;
  const Index own = lesser(lines, window.y.count - line);
  return {image,
          own,
          (image * window.y.count + line) * window.x.count,
          {{data + image * window.image_size(), 0, window.y.length},
           line * window.y.stride,
           lines_under(own),
           padded.x.length,
           0,
           Encoding::kUnsigned}};
}

}  // namespace edgeflow
