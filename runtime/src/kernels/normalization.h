// Kernels that normalize rows or columns. `to` may be `from`.
#pragma once

#include "kernels/dispatch.h"

namespace edgeflow {

struct LayerNorm {
  const float* gain = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;
  bool center = true;
};

EF_DECLARE_KERNELS(
    void softmax_row(const float* from, float* to, Index length);
    // Turns a row of scores into exp(score * scale + mask - the largest), and gives their sum. With
    // every score at -inf they are all 0. A `mask_step` of 0 repeats one element.
    float attention_weights(float* scores, Index length, float scale, const float* mask,
                            Index mask_step);
    void scale_row(float* row, Index length, float factor);
    void layer_norm_row(const LayerNorm& norm, const float* from, float* to, Index length);
    // Each column's mean, and the sum of its squared deviations from that.
    void column_moments(const float* from, Index rows, Index columns, float* means, float* squares);
    // (x - mean) * factor + bias, with one of each for each column. `bias` may be null.
    void normalize_columns(const float* from, float* to, Index rows, Index columns,
                           const float* means, const float* factors, const float* bias);)

}  // namespace edgeflow
