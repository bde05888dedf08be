// Walks the rows of a product's left operand in order.
#pragma once

#include "kernels/gemm.h"
#include "simd/simd.h"

namespace edgeflow::EF_ISA {

class RowCursor {
 public:
  EF_INLINE RowCursor(const LeftRows& left, Index row) : left_(left), x_(row) {
    if (row >= left.width) {
      const Index line = row / left.width;
      x_ = row % left.width;
      y_ = line % left.height;
      line_ = line / left.height * left.image_step + y_ * left.line_step;
    }
  }

  // How many rows from here on are evenly spaced.
  EF_INLINE Index evenly_spaced() const { return left_.width - x_; }

  // Gives the next rows, and passes `count`: at most kRows unless they are evenly spaced.
  template <int kRows>
  EF_INLINE void take(Index count, const float* (&rows)[kRows]) {
    if (count <= evenly_spaced()) {
      const float* first = left_.data + line_ + x_ * left_.row_step;
      EF_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = first + r * left_.row_step;
      pass(count);
      return;
    }
    for (Index r = 0; r < count; ++r) {
      rows[r] = left_.data + line_ + x_ * left_.row_step;
      pass(1);
    }
  }

 private:
  EF_INLINE void pass(Index count) {
    x_ += count;
    if (x_ < left_.width) return;
    x_ = 0;
    line_ += left_.line_step;
    if (++y_ < left_.height) return;
    y_ = 0;
    line_ += left_.image_step - left_.height * left_.line_step;
  }

  const LeftRows& left_;
  Index x_;
  Index y_ = 0;
  Index line_ = 0;
};

}  // namespace edgeflow::EF_ISA
