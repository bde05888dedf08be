// The float matrix product, which is convolution's too. Each result is one chain of multiply-adds
// along the depth, so no tile or block size changes it.
#pragma once

#include "kernels/activation.h"

namespace edgeflow {

// The left operand. Its rows are a matrix's, or the windows of a batch of images.
struct LeftRows {
  const float* data = nullptr;
  Index row_step = 0;
  // For windows: `width` rows make a line, and `height` lines an image.
  Index width = kMaxBytes;
  Index height = 1;
  Index line_step = 0;
  Index image_step = 0;
  // A row is made of several runs, each of `length` elements, which start at these offsets.
  const Index* offsets = nullptr;
  Index runs = 1;
  Index length = 0;
  Index depth_step = 1;
};

// The right operand: element (k, n) is at k * row_step + n / 16 * panel_step + n % 16. Whole panels
// are read, so where the columns are no multiple of 16 there must be readable floats after them.
struct RightPanels {
  const float* data = nullptr;
  Index row_step = kPanelWidth;
  Index panel_step = 0;
  // The weights are likely to come from memory rather than a cache, so they are prefetched.
  bool cold = false;
};

inline RightPanels packed_panels(const float* data, Index depth) {
  return {data, kPanelWidth, depth * kPanelWidth};
}
inline RightPanels plain_matrix(const float* data, Index row_step) {
  return {data, row_step, kPanelWidth};
}

struct MatrixProduct {
  LeftRows left;
  RightPanels right;
  float* out = nullptr;
  Index out_step = 0;
  Epilogue epilogue;
};

// The fewest rows and columns that are worth handing to a thread. Both are multiples of every tile.
constexpr Index kRowGrain = 24;
constexpr Index kColumnGrain = 64;

namespace EF_ISA {

// Computes a block of the result. `first_column` is a multiple of 16.
void multiply(const MatrixProduct& product, Index first_row, Index end_row, Index first_column,
              Index end_column);
// Packs a matrix whose element (k, n) is at k * row_step + n * column_step; one step is 1.
void pack_panels(const float* from, Index row_step, Index column_step, Index depth, Index columns,
                 float* panels);

}  // namespace EF_ISA
}  // namespace edgeflow
