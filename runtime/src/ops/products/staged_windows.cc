#include "ops/products/staged_windows.h"

#include "ops/windows.h"

namespace edgeflow {

void StagedWindows::lay_over(const Window& windows, Index image_count, const Tensor& results,
                             Index columns) {
  window = windows;
  padded = with_padding_inside(window);
  images = image_count;
  const Index line_bytes = window.x.count * results.shape.last() * size_of(results.type);
  partition = Partition(images, window.y.count, columns, line_bytes);
}

Status StagedWindows::cut(Index most_lines, Index threads) {
  partition.cut_even_bands(most_lines, threads);
  // Kernels keep offsets into a band as int32s, of elements that may be two bytes wide.
  constexpr Index kLargestBand = Index{1} << 28;
  if (staged_size() <= kLargestBand) return {};
  return fail(EF_OUT_OF_MEMORY, "a window's lines would be over the limit of {} bytes",
              kLargestBand);
}

}  // namespace edgeflow
