// Windows over images of bytes, cut into bands. Before a thread computes a band it may stage the
// lines under it: copy them, with their padding, into the form that the kernel reads.
#pragma once

#include "kernels/integer/staging.h"
#include "ops/products/partition.h"

namespace edgeflow {

struct StagedWindows {
  Window window;
  // The same windows over the image with its padding around it.
  Window padded;
  Index images = 0;
  Partition partition;

  // Each window has a result for each channel of `results`. A block has up to `columns` of them.
  void lay_over(const Window& windows, Index image_count, const Tensor& results, Index columns);
  // Makes bands of up to `most_lines`, in a number that `threads` can share evenly.
  Status cut(Index most_lines, Index threads);

  // The elements under the tallest band, with their padding.
  Index staged_size() const { return window.y.span(partition.band_lines()) * padded.line_size(); }
  // One image of operand 0.
  LineRing image(const Op& op, Index number) const {
    return {op.input(0).as<uint8_t>() + number * window.image_size(), 0, window.y.length};
  }
  // The number of the block's first window, among those of all the images.
  Index first_window(const Block& block) const {
    return (block.image * window.y.count + block.first) * window.x.count;
  }
  // The lines under a block. `fill` is the byte that the padding holds.
  Staging staging(const LineRing& image, const Block& block, uint8_t fill,
                  Encoding encoding) const {
    return {
        image,   block.first * window.y.stride, window.y.span(block.lines()), padded.x.length, fill,
        encoding};
  }
};

}  // namespace edgeflow
