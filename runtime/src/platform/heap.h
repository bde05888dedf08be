// Where all memory comes from: the system, or one block that the caller gave.
#pragma once

#include <new>
#include <utility>

#include "base/index.h"
#include "base/status.h"

namespace edgeflow {

class Heap {
 public:
  // Makes a heap that lives in `memory` itself, or in the system's memory if that is null.
  static Heap* create(void* memory, size_t size);
  static void destroy(Heap* heap);

  // Null when there is no room. Blocks of kCacheLine bytes or more are aligned to it.
  void* allocate(Index bytes);
  // A caller's block gets back only what was allocated last.
  void release(void* block, Index bytes);
  // How large a caller's block must be for all that has been asked so far.
  size_t peak() const { return peak_; }
  // Refuses what would take `peak` past `bytes`. A limit can only be lowered.
  void limit(size_t bytes) {
    if (bytes < capacity_) capacity_ = bytes > used_ ? bytes : used_;
  }

 private:
  static constexpr size_t kNoLimit = ~size_t{0};

  char* next_ = nullptr;  // in a caller's block
  size_t capacity_ = kNoLimit;
  void* last_ = nullptr;
  size_t used_ = sizeof(Heap) + kCacheLine;
  size_t peak_ = used_;
};

// Bytes that can be asked to grow.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { clear(); }

  // Makes room for `bytes`, keeping the first `kept` of the present ones. Never leaves data() null.
  Status reserve(Heap& heap, Index bytes, Index kept = 0);
  void clear();
  void swap(Buffer& other);
  char* data() const { return data_; }
  Index capacity() const { return capacity_; }

 private:
  Heap* heap_ = nullptr;
  char* data_ = nullptr;
  Index capacity_ = 0;
};

// A fixed number of objects.
template <typename T>
class Array {
 public:
  Array() = default;
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { clear(); }

  template <typename... Arguments>
  Status create(Heap& heap, Index count, Arguments&... arguments) {
    clear();
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may well be a pointer.
    if (count) EF_TRY(buffer_.reserve(heap, capped_product(count, sizeof(T))));
    for (; size_ < count; ++size_) new (begin() + size_) T(arguments...);
    return {};
  }

  void clear() {
    while (size_) begin()[--size_].~T();
    buffer_.clear();
  }

  Index size() const { return size_; }
  T* begin() const { return reinterpret_cast<T*>(buffer_.data()); }
  T* end() const { return begin() + size_; }
  T& operator[](Index i) const { return begin()[i]; }

 private:
  Buffer buffer_;
  Index size_ = 0;
};

}  // namespace edgeflow
