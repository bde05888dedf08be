// Indices that come from data: int32 or int64, counting from the end when negative.
#pragma once

#include "ops/op.h"

namespace edgeflow {

inline Status require_indices(const Tensor& indices) {
  EF_REQUIRE(indices.type == EF_INT32 || indices.type == EF_INT64,
             "indices must be int32 or int64");
  return {};
}

inline int64_t raw_index(const Tensor& indices, Index i) {
  return indices.type == EF_INT64 ? indices.as<int64_t>()[i] : indices.as<int32_t>()[i];
}

// Checks every `step`-th index, from `first` on.
inline Status check_indices(const Tensor& indices, Index size, Index first = 0, Index step = 1) {
  for (Index i = first, count = indices.count(); i < count; i += step) {
    const int64_t index = raw_index(indices, i);
    EF_REQUIRE(index >= -size && index < size, "the index {} is outside an axis of {}", index,
               size);
  }
  return {};
}

// For indices that have been checked.
inline Index index_at(const Tensor& indices, Index i, Index size) {
  const auto index = static_cast<Index>(raw_index(indices, i));
  return index < 0 ? index + size : index;
}

}  // namespace edgeflow
