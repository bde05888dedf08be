// Cuts images into bands of lines, each of which a thread stages and computes on its own.
#pragma once

#include "kernels/integer/staging.h"
#include "ops/op.h"

namespace edgeflow {

struct Bands {
  Window window;
  // The same windows over the image with its padding inside.
  Window padded;
  Index images = 0;
  // Lines of results in a band, and bands in an image.
  Index lines = 0;
  Index count = 0;

  // An image of one line becomes one of one column, which has the same bytes and can be cut.
  void lay_over(const Window& image, Index image_count);
  // Makes bands of about `most_lines`, in a number that `threads` can share evenly.
  Status cut(Index most_lines, Index threads);
  bool has_padding() const;
  // The elements under one band, with their padding.
  Index staged_size() const { return lines_under(lines) * padded.line_size(); }

  struct Band {
    Index image;
    Index lines;
    // The number of its first window, among those of all images.
    Index first_window;
    Staging staging;
  };
  // The caller sets the staging's fill and encoding.
  Band band(const uint8_t* data, Index number) const;

 private:
  Index lines_under(Index results) const {
    return (results - 1) * window.y.stride + window.y.extent();
  }
};

}  // namespace edgeflow
