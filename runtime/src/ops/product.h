// What matmul and convolution share: reading the weights, and sharing a product among threads.
#pragma once

#include "kernels/gemm.h"
#include "ops/op.h"

namespace edgeflow {

// A right operand of [depth, columns] with these steps, which is read where it lies if it can be.
struct RightOperand {
  Index depth = 0;
  Index columns = 0;
  Index row_step = 0;
  Index column_step = 1;
  bool needs_packing = false;

  // `rows` is how many rows of the left operand will pass it.
  Status plan(const Tensor& tensor, Index rows);
  Index scratch_bytes() const;
  // The matrix that starts at element `offset` of a plain tensor, or at that column of panels.
  // Packs the columns from `first` to `end` into their place in `scratch` if it must.
  RightPanels read(const Op& op, const Tensor& tensor, Index offset, float* scratch, Index first,
                   Index end) const;
};

// Computes a whole product on the op's threads, packing into the shared scratch at `scratch`.
void multiply_in_parallel(const Op& op, MatrixProduct product, Index rows,
                          const RightOperand& right, const Tensor& weights, Index offset,
                          float* scratch);

}  // namespace edgeflow
