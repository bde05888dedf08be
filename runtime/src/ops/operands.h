// Checks and readings of operands that many ops share.
#pragma once

#include "kernels/activation.h"
#include "ops/op.h"

namespace edgeflow {

Status require_type(const Tensor& tensor, Type type);
// Every operand that is there is float32.
Status require_all_float32(const Op& op);
Status require_rank(const Tensor& tensor, int lowest, int highest = kMaxRank);
Status require_shape(const char* what, const Tensor& tensor, const Shape& shape);
Status require_scalar(const Tensor& tensor, Type type);

// An int64 vector of `length` (or any, for -1) elements. Each is clamped to within kMaxBytes + 1 of
// 0.
Status read_sizes(const Tensor& tensor, Index length, Shape& sizes);
Status read_size(const Tensor& scalar, Index& size);
Status require_sizes(const Shape& sizes);

// Broadcasts `shape` with `other`, as NumPy does.
Status broadcast_with(Shape& shape, const Shape& other);
// The steps through a tensor of `shape` for each axis of `target`, to which it broadcasts.
void broadcast_steps(const Shape& shape, const Shape& target, Index* steps);

// For what the loader cannot check: how attributes go with each other, and with the operands.
Status require_attributes(bool valid);

// Of any op that has the attributes `activation`, `alpha` and `beta`.
template <typename Attributes>
Activation activation_of(const Attributes& attributes) {
  return {attributes.activation, static_cast<float>(attributes.alpha),
          static_cast<float>(attributes.beta)};
}

// Operands `first` and `first + 1` are a product's optional bias and residual.
Status check_epilogue(const Op& op, Index first, const Shape& result);
Epilogue epilogue_of(const Op& op, Index first, const Activation& activation);

}  // namespace edgeflow
