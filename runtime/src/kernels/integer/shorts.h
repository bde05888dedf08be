// Products of int16, for attention. Where a processor multiplies pairs of them, they are twice as
// fast as floats. The sums are exact, so no tile or instruction set changes them.
//
// Along a depth of n, word k holds the elements k and k + ceil(n / 2). So rounding needs no
// shuffle, and can write each word over the first of its two floats.
#pragma once

#include "base/index.h"
#include "simd/isa.h"

namespace edgeflow {

// out = (left @ right) * the row's step. The caller's factors keep every sum within int32.
struct ShortProduct {
  // Rows from `round_row`, and panels from `round_panels`.
  const float* left;
  Index left_step;
  const float* right;
  Index depth;
  const float* row_steps;
  float* out;
  Index out_step;
};

namespace EF_ISA {

// NaN if any element is NaN.
float largest_size(const float* from, Index count);
// These round each element times `factor` to int16, in place. A factor of NaN gives zeros. A row of
// odd depth has room for one more float.
void round_row(float* row, Index depth, float factor);
void round_panels(float* panels, Index depth, Index columns, float factor);
void multiply_shorts(const ShortProduct& product, Index rows, Index columns);

}  // namespace EF_ISA
}  // namespace edgeflow
