// The float product one row at a time, with several panels of sums in the registers. `multiply`
// turns to it for a lone row, and for a left operand that is mostly zeros, as it is after a ReLU.
//
// Skipping a zero leaves a chain of multiply-adds as it was, but for two cases: the weight is not
// finite, or the sum so far is -0. Both are looked for, and then the dense product is run instead.
// So the bits never depend on which of the two was used.
#pragma once

#include "kernels/gemm.h"

namespace edgeflow::EF_ISA {

// Computes the row from `first_column` on, while wide strips are left. Gives the column after them.
Index multiply_lone_row(const MatrixProduct& product, Index row, Index first_column,
                        Index end_column);

// Whether skipping zeros is faster, judging by a sample of these rows.
bool is_sparse(const MatrixProduct& product, Index first_row, Index end_row, Index columns);
// As `multiply`. It leaves to `dense` the blocks that it cannot do.
void multiply_sparse(const MatrixProduct& product, Index first_row, Index end_row,
                     Index first_column, Index end_column, decltype(&multiply) dense);

}  // namespace edgeflow::EF_ISA
