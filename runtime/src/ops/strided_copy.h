// The one loop behind transposes, slices, broadcasts, padding and joining.
#pragma once

#include "ops/loops.h"
#include "ops/op.h"

namespace edgeflow {

// Copies `rows` runs of `bytes`. Steps are in bytes.
void copy_rows(const Kernels& kernels, const void* from, Index from_step, void* to, Index to_step,
               Index rows, Index bytes);

class StridedCopy {
 public:
  // Steps count elements, one for each axis of `shape`, which is not empty. The source's may be
  // negative or 0. Null stands for the steps of a plain tensor of that shape.
  void plan(const Shape& shape, Index element_size, const Index* from_steps, const Index* to_steps);
  // Whether the source is one run of elements in order.
  bool reads_one_run() const {
    return loops_.rank == 2 && loops_.rows() == 1 && loops_.column_step(0) == 1;
  }
  void run(const Op& op, const void* from, void* to) const;

 private:
  void copy_block(const Kernels& kernels, const char* from, char* to, Index rows,
                  Index columns) const;

  Loops<2> loops_;
  Index element_size_ = 0;
  Index count_ = 0;
};

// The steps of a plain tensor.
void plain_steps(const Shape& shape, Index* steps);

}  // namespace edgeflow
