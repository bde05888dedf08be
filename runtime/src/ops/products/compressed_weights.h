// Checks the operands that all ops on compressed weights have.
#pragma once

#include "kernels/integer/compressed.h"
#include "ops/op.h"

namespace edgeflow {

// Operands 1, 2 and 3 are the weights, their scales and their zero points.
Status read_compressed_weights(const Op& op, Index block, CompressedWeights& weights);

// Operand 0 is the input, of this type, and operands 4 and 5 are the bias and the residual. Sets a
// result of `columns` floats for each row, and the work, at a `speed` as `set_work` takes it.
Status plan_compressed_result(Op& op, Type type, const CompressedWeights& weights, Index columns,
                              double speed);

}  // namespace edgeflow
