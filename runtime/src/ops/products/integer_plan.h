// What integer_product and dynamic_product decide before they run: how the weights are read, which
// kernel multiplies them, and how the results are cut into blocks.
#pragma once

#include "kernels/integer/product.h"
#include "ops/products/staged_windows.h"
#include "ops/windows.h"

namespace edgeflow {

struct IntegerPlan {
  enum class Exactness : uint8_t { kUnknown, kExact, kInexact };

  // As the node has it.
  Window window;
  Index groups;
  // The columns of one group, and its bytes in a pixel as the kernel reads it.
  Index columns;
  Index group_bytes;
  bool pointwise;
  uint8_t zero_point;

  // As the kernels see them. If they are pointwise, each pixel is a line of one tall image.
  StagedWindows windows;
  // Whether every band is staged. If not, only one that wraps round a line chain's ring is.
  bool always_stages;
  bool winograd;
  Exactness winograd_with_these_weights;
  // Where these start in a thread's scratch, after the staged band.
  Index row_sums_at;
  Index kernel_scratch_at;

  // All but what differs from block to block.
  IntegerProduct product;
  Buffer column_terms;
  Buffer offsets;
};

// Lays the window, checks the weights, and sets the result's type and shape.
Status plan_integer_shape(Op& op, const WindowAttributes& geometry, const int (&size)[2],
                          Index groups, Type type, IntegerPlan& plan);
// Plans the rest, and offers `run_lines` to line chains if the layer suits them.
Status plan_integer_work(Op& op, IntegerPlan& plan, RunLines run_lines);

}  // namespace edgeflow
