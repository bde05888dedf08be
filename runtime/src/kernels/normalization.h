// Kernels that normalize rows or columns. `to` may be `from`.
#pragma once

#include "base/index.h"
#include "simd/isa.h"

namespace edgeflow {

struct LayerNorm {
  const float* gain = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;
  bool center = true;
};

// A band of attention's scores. A `mask_step` of 0 repeats one element along a row.
struct ScoreRows {
  float* data;
  Index rows;
  Index row_step;
  Index length;
  float scale;
  const float* mask;
  Index mask_row_step;
  Index mask_step;
};

namespace EF_ISA {

void softmax_row(const float* from, float* to, Index length);
// Turns each row into exp(score * scale + mask - the largest), and gives its sum. With every
// score at -inf they are all 0.
void attention_weights(const ScoreRows& scores, float* sums);
void scale_rows(float* data, Index rows, Index row_step, Index length, const float* factors);
void layer_norm_row(const LayerNorm& norm, const float* from, float* to, Index length);
// Each column's mean, and the sum of its squared deviations from that.
void column_moments(const float* from, Index rows, Index columns, float* means, float* squares);
// (x - mean) * factor + bias, with one of each for each column. `bias` may be null.
void normalize_columns(const float* from, float* to, Index rows, Index columns, const float* means,
                       const float* factors, const float* bias);

}  // namespace EF_ISA
}  // namespace edgeflow
