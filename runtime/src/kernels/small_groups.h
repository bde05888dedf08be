// Convolution in groups so small that a vector holds several of them, as in ResNeXt and RegNet.
//
// Each group has as many outputs as inputs, so a vector of results needs only the same vector of
// each pixel in its window. A permutation repeats input k of every group across that group's lanes:
//
//   pixel      a0 a1 a2 a3  b0 b1 b2 b3
//   for k = 1  a1 a1 a1 a1  b1 b1 b1 b1
//
// Each result is the same chain of multiply-adds as in a product of its group alone, so the bits
// are the same.
#pragma once

#include "kernels/gemm.h"

namespace edgeflow {

namespace EF_ISA {

// Whether this instruction set has the kernel, and these groups fill its vectors.
bool suits_small_groups(Index groups, Index group_size);
// Computes all the columns of the first `rows` rows. Each run of the left operand is a tap, whose
// `length` is the size of a group. The right operand is a plain matrix, as wide as the result.
void multiply_small_groups(const MatrixProduct& product, Index rows);

}  // namespace EF_ISA
}  // namespace edgeflow
