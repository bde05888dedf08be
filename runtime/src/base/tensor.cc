#include "base/tensor.h"

#include <cstring>

namespace edgeflow {

const char* name_of(Type type) {
  static constexpr char kNames[kTypeCount][8] = {"float32", "float16", "float64", "int8",
                                                 "int16",   "int32",   "int64",   "uint8",
                                                 "uint16",  "uint32",  "uint64",  "bool"};
  return kNames[type];
}

bool Shape::fits(Type type) const {
  Index bytes = size_of(type);
  for (int axis = 0; axis < rank; ++axis) {
    if (sizes[axis] < 0) return false;
    bytes = capped_product(bytes, greater(sizes[axis], 1));
  }
  return bytes <= kMaxBytes;
}

bool Shape::operator==(const Shape& other) const {
  if (rank != other.rank) return false;
  for (int axis = 0; axis < rank; ++axis) {
    if (sizes[axis] != other.sizes[axis]) return false;
  }
  return true;
}

void copy_bytes(void* to, const void* from, Index bytes) {
  if (bytes > 0 && to != from) std::memcpy(to, from, static_cast<size_t>(bytes));
}

}  // namespace edgeflow
