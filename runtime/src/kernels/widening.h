// Kernels that widen compressed weights to floats. They are defined in integer/compressed.cc.
#pragma once

#include "kernels/integer/compressed.h"

namespace edgeflow {
namespace EF_ISA {

// Where there is a `first_column`, it is a multiple of 16.

void widen_float16(const uint16_t* from, Index count, float* out);
// Writes whole float panels.
void widen_panels(const CompressedWeights& weights, Index first_column, Index end_column,
                  float* panels);
void widen_column(const CompressedWeights& weights, Index column, float* out);
// Gives the bits of `multiply` with the widened weights.
void multiply_row(const float* row, const CompressedWeights& weights, const Epilogue& epilogue,
                  Index first_column, Index end_column, float* out);

}  // namespace EF_ISA
}  // namespace edgeflow
