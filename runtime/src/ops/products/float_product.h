// What matmul and convolution share: reading the weights, and running a product on threads.
#pragma once

#include "kernels/gemm.h"
#include "ops/products/partition.h"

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

  // These take the matrix that starts at element `offset` of a plain tensor, or at that column of
  // panels.

  // If it needs packing, packs the columns from `first` to `end` into their place in `scratch`.
  void pack(const Op& op, const Tensor& tensor, Index offset, float* scratch, Index first,
            Index end) const;
  // Where a kernel finds it, once it has been packed.
  RightPanels panels(const Tensor& tensor, Index offset, const float* scratch) const;
};

// A whole product of floats, on the op's threads.
class ParallelProduct {
 public:
  void plan(const Op& op, Index rows, const RightOperand& right);
  // The product's right operand is read from `weights` at `offset`, and packed into the shared
  // scratch at `scratch` if it must be.
  void run(const Op& op, const MatrixProduct& product, const RightOperand& right,
           const Tensor& weights, Index offset, float* scratch) const;

 private:
  Partition partition_;
  Index strip_columns_ = 0;
  bool by_columns_ = false;
};

}  // namespace edgeflow
