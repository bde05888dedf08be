// platform/threads.h, with the JavaScript workers of runtime/js/src/workers.js.
#pragma once

#include <atomic>
#include <cstdint>

// Sleeps while the word is `expected`, and may return early. On a page's main thread, which must
// not sleep, it returns at once.
extern "C" [[clang::import_name("wait")]] void ef_host_wait(const int32_t* word, int32_t expected);

namespace edgeflow::platform {

struct HostWorker;

class Thread {
 public:
  bool start(void* (*function)(void*), void* argument);
  void join() const;

 private:
  HostWorker* worker_ = nullptr;
};

class Sleepers {
 public:
  template <typename Done>
  void sleep_until(const Done& done) {
    ++count_;
    // A wake after the condition was tested changes the word, so it cannot be missed.
    for (int32_t seen = wakes_; !done(); seen = wakes_) ef_host_wait(word(), seen);
    --count_;
  }

  void wake() {
    if (!count_) return;
    ++wakes_;
    __builtin_wasm_memory_atomic_notify(word(), UINT32_MAX);
  }

 private:
  int32_t* word() { return reinterpret_cast<int32_t*>(&wakes_); }

  std::atomic<int> count_{0};
  std::atomic<int32_t> wakes_{0};
};

// WebAssembly can neither yield nor fork.
inline void yield_core() {}
inline int fork_count() { return 0; }

}  // namespace edgeflow::platform
