// An array that ends where its pages do, so that a read or write past it faults on any processor.
#pragma once

#if defined(_WIN32)
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "base/index.h"
#include "check.h"

// Pages of which only the first `usable` bytes may be touched.
#if defined(_WIN32)
inline edgeflow::Index page_size() { return 4096; }
inline void* take_pages(size_t usable, size_t size) {
  void* pages = VirtualAlloc(nullptr, size, MEM_RESERVE, PAGE_NOACCESS);
  CHECK(pages && (!usable || VirtualAlloc(pages, usable, MEM_COMMIT, PAGE_READWRITE)));
  return pages;
}
inline void free_pages(void* pages, size_t /*size*/) { VirtualFree(pages, 0, MEM_RELEASE); }
#else
inline edgeflow::Index page_size() { return sysconf(_SC_PAGESIZE); }
inline void* take_pages(size_t usable, size_t size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  CHECK(mprotect(static_cast<char*>(pages) + usable, size - usable, PROT_NONE) == 0);
  return pages;
}
inline void free_pages(void* pages, size_t size) { munmap(pages, size); }
#endif

template <typename T>
class Guarded {
 public:
  explicit Guarded(edgeflow::Index count) : count_(count) {
    const edgeflow::Index page = page_size();
    const edgeflow::Index usable = edgeflow::round_up(count * sizeof(T), page);
    size_ = usable + page;
    pages_ = take_pages(usable, size_);
    char* end = static_cast<char*>(pages_) + usable;
    data_ = reinterpret_cast<T*>(end) - count;
  }
  Guarded(edgeflow::Index count, Random& random) : Guarded(count) {
    for (T& x : *this) x = random.real();
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { free_pages(pages_, size_); }

  T* begin() const { return data_; }
  T* end() const { return data_ + count_; }
  T& operator[](edgeflow::Index i) const { return data_[i]; }

 private:
  void* pages_;
  size_t size_;
  T* data_;
  edgeflow::Index count_;
};
