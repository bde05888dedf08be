// A list that grows, and keeps its memory when it is cut back.
#pragma once

#include <cstring>

#include "base/span.h"
#include "platform/heap.h"

namespace edgeflow::text {

// T must be copyable as bytes.
template <typename T>
class List {
 public:
  explicit List(Heap& heap) : heap_(heap) {}

  Status reserve(Index count) {
    const Index bytes = capped_product(count, sizeof(T));
    if (buffer_.data() && bytes <= buffer_.capacity()) return {};
    return buffer_.reserve(heap_, greater(bytes, 2 * buffer_.capacity()), size_ * sizeof(T));
  }
  // New elements have no value yet.
  Status resize(Index count) {
    EF_TRY(reserve(count));
    size_ = count;
    return {};
  }
  Status fill(Index count, T value) {
    EF_TRY(resize(count));
    for (T& element : *this) element = value;
    return {};
  }
  Status append(T value) {
    EF_TRY(reserve(size_ + 1));
    begin()[size_++] = value;
    return {};
  }
  Status extend(Span<T> values) {
    EF_TRY(reserve(size_ + values.size));
    if (values.size) std::memcpy(end(), values.data, values.size * sizeof(T));
    size_ += values.size;
    return {};
  }
  void truncate(Index count) { size_ = count; }
  void clear() { size_ = 0; }
  void drop_first(Index count) {
    size_ -= count;
    if (count) std::memmove(begin(), begin() + count, size_ * sizeof(T));
  }

  Heap& heap() const { return heap_; }
  Index size() const { return size_; }
  T* begin() const { return reinterpret_cast<T*>(buffer_.data()); }
  T* end() const { return begin() + size_; }
  T& operator[](Index i) const { return begin()[i]; }
  T& last() const { return begin()[size_ - 1]; }
  Span<T> span() const { return {begin(), size_}; }

 private:
  Heap& heap_;
  Buffer buffer_;
  Index size_ = 0;
};

template <typename T>
Span<T> slice(Span<T> whole, Index begin, Index end) {
  return {whole.data + begin, end - begin};
}

}  // namespace edgeflow::text
