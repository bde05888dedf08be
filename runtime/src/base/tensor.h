// Types, shapes and tensors. A tensor does not own its elements.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "base/index.h"
#include "edgeflow.h"

namespace edgeflow {

using Type = ef_type;
constexpr int kTypeCount = EF_BOOL + 1;
constexpr int kMaxRank = EF_MAX_RANK;

inline Index size_of(Type type) {
  constexpr uint8_t kSizes[kTypeCount] = {4, 2, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1};
  return kSizes[type];
}
inline bool is_float(Type type) { return type <= EF_FLOAT64; }
inline bool is_signed_integer(Type type) { return type >= EF_INT8 && type <= EF_INT64; }
inline bool is_integer(Type type) { return type >= EF_INT8 && type <= EF_UINT64; }
const char* name_of(Type type);

// Only constants are in panels, which are as in the schema. With kCache, which no file holds, the
// tensor's `data` is a Cache (see ops/cache.h).
enum class Layout : uint8_t { kPlain, kPanels, kInt8Panels, kInt4Panels, kCache = 255 };

struct Shape {
  int rank = 0;
  Index sizes[kMaxRank] = {};

  Shape() = default;
  Shape(std::initializer_list<Index> list) {
    for (const Index size : list) append(size);
  }

  Index operator[](int axis) const { return sizes[axis]; }
  Index& operator[](int axis) { return sizes[axis]; }
  Index last() const { return sizes[rank - 1]; }
  void append(Index size) { sizes[rank++] = size; }

  // The product of the sizes from `first` up to `end`. It cannot overflow once `fits` has held.
  Index product(int first, int end) const {
    Index total = 1;
    for (int axis = first; axis < end; ++axis) total *= sizes[axis];
    return total;
  }
  Index count() const { return product(0, rank); }

  // Whether no size is negative and a tensor of this shape, its empty axes aside, is in the limit.
  bool fits(Type type) const;
  bool operator==(const Shape& other) const;
  bool operator!=(const Shape& other) const { return !(*this == other); }
};

struct Tensor {
  void* data = nullptr;
  Type type = EF_FLOAT32;
  Layout layout = Layout::kPlain;
  // The elements never change, and at least 64 readable bytes follow them: they are in the model's
  // file, or were computed from it once.
  bool is_constant = false;
  Shape shape;

  template <typename T>
  T* as() const {
    return static_cast<T*>(data);
  }
  Index count() const { return shape.count(); }
  Index bytes() const { return count() * size_of(type); }
};

// memcpy that allows null pointers beside a size of 0.
void copy_bytes(void* to, const void* from, Index bytes);

}  // namespace edgeflow
