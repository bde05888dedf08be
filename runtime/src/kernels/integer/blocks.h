// The product of int8 activations and int4 or int8 weights, with scales that change along the
// depth. Each group of 32 products is summed exactly and then scaled, and a result is one chain of
// multiply-adds over its groups. So a row has the same results alone as in a batch.
#pragma once

#include "kernels/integer/compressed.h"

namespace edgeflow {

constexpr Index kGroupSize = 32;

// Neighbouring activations of one row, with all that the product needs to know of them.
struct Group {
  int8_t values[kGroupSize];
  float scale;
  float sum;
  // Weights are multiplied with an offset that makes them unsigned. Adding this takes it off again.
  int32_t correction;
};

struct BlockProduct {
  // [rows, depth / kGroupSize]
  const Group* left = nullptr;
  CompressedWeights weights;
  float* out = nullptr;
  Index out_step = 0;
  Epilogue epilogue;
  // The weights and the bias have twice the result's columns, and there is no residual. A result is
  // the activation of its column in the first half, times its column in the second.
  bool gated = false;
};

namespace EF_ISA {

// Both make the groups of `count` elements, for weights of that format. They are in groups.cc.
// `scales` has one for each `block` values, a multiple of kGroupSize.
void make_groups(const int8_t* values, const float* scales, Index block, Index count,
                 CompressedWeights::Format format, Group* groups);
// Gives the values and scales of `quantize_blocks`.
void round_to_groups(const float* from, Index count, CompressedWeights::Format format,
                     Group* groups);

// The scratch that `multiply_blocks` needs for up to this many rows.
Index unpacked_bytes(const BlockProduct& product, Index rows);
// `first_column` is a multiple of 16.
void multiply_blocks(const BlockProduct& product, Index first_row, Index end_row,
                     Index first_column, Index end_column, void* scratch);

}  // namespace EF_ISA
}  // namespace edgeflow
