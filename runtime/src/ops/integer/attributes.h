// Attributes and operands that the ops on bytes share.
#pragma once

#include "ops/op.h"
#include "simd/byte_range.h"

namespace edgeflow {

// How many times faster a product of bytes is than one of floats, at best.
constexpr double kByteSpeed = 4;

// From the tuple (zero point, low, high).
Status read_range(const uint8_t (&tuple)[3], ByteRange& range);

// A plain constant of the file, with an element for each of `count` columns.
Status require_constant(const char* what, const Tensor& tensor, Type type, Index count);
// A constant vector whose elements are all smaller in size than `limit`.
Status require_below(const char* what, const Tensor& tensor, Index count, float limit);

template <typename T>
const T* elements_or_null(const Op& op, Index operand) {
  return op.optional(operand) ? op.input(operand).as<T>() : nullptr;
}

}  // namespace edgeflow
