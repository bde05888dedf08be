// An array that ends where its pages do, so that a read or write past it faults on any processor.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "base/index.h"
#include "check.h"

template <typename T>
class Guarded {
 public:
  explicit Guarded(edgeflow::Index count) : count_(count) {
    const edgeflow::Index page = sysconf(_SC_PAGESIZE);
    const edgeflow::Index usable = edgeflow::round_up(count * sizeof(T), page);
    size_ = usable + page;
    pages_ = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char* end = static_cast<char*>(pages_) + usable;
    CHECK(pages_ != MAP_FAILED && mprotect(end, page, PROT_NONE) == 0);
    data_ = reinterpret_cast<T*>(end) - count;
  }
  Guarded(edgeflow::Index count, Random& random) : Guarded(count) {
    for (T& x : *this) x = random.real();
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { munmap(pages_, size_); }

  T* begin() const { return data_; }
  T* end() const { return data_ + count_; }
  T& operator[](edgeflow::Index i) const { return data_[i]; }

 private:
  void* pages_;
  size_t size_;
  T* data_;
  edgeflow::Index count_;
};
