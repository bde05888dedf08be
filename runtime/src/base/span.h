// A run of elements that something else owns.
#pragma once

#include "base/index.h"

namespace edgeflow {

template <typename T>
struct Span {
  const T* data = nullptr;
  Index size = 0;

  const T& operator[](Index i) const { return data[i]; }
  const T* begin() const { return data; }
  const T* end() const { return data + size; }
};

}  // namespace edgeflow
