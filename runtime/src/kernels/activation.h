// Activation functions over a block of floats.
#pragma once

#include "base/index.h"
#include "base/operations.h"
#include "simd/isa.h"

namespace edgeflow {

// What follows a product: activation(product + bias + residual). The chain of multiply-adds starts
// from the bias. The residual is laid out as the result is.
struct Epilogue {
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation;

  // The same steps, for the results from `row` and `column` on. Rows are `row_step` apart.
  EF_INLINE Epilogue from(Index row, Index column, Index row_step) const {
    return {bias ? bias + column : nullptr, residual ? residual + row * row_step + column : nullptr,
            activation};
  }
};

namespace EF_ISA {

// `to` may be `from`. Both have rows `stride` apart.
void activate(const Activation& activation, const float* from, float* to, Index rows, Index columns,
              Index stride);

}  // namespace EF_ISA
}  // namespace edgeflow
