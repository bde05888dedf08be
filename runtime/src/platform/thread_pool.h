// Spreads a loop over threads. The caller works too.
#pragma once

#include "base/config.h"
#include "base/index.h"
#include "platform/platform.h"

namespace edgeflow {

class ThreadPool {
 public:
  static constexpr int kMaxThreads = 256;

  explicit ThreadPool(int threads) : threads_(EF_HAS_THREADS ? threads : 1) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
#if EF_HAS_THREADS
  ~ThreadPool();
#endif

  // How many threads work of this cost deserves. The unit is one multiply-add of a tuned product;
  // reading and writing one float costs about kMoveCost.
  static constexpr double kMoveCost = 8;
  int threads_for(double cost) const {
    return cost >= kCostPerThread * threads_
               ? threads_
               : static_cast<int>(greater(static_cast<Index>(cost / kCostPerThread), 1));
  }

  // Calls body(begin, end, thread) on disjoint ranges that cover 0 up to `count`, with `thread`
  // below `threads`. Which thread gets which range must not change a result.
  template <typename Body>
  void run(int threads, Index count, const Body& body) {
#if EF_HAS_THREADS
    if (threads > 1 && count > 1) {
      spread(threads, count, &body, [](const void* erased, Index begin, Index end, int thread) {
        (*static_cast<const Body*>(erased))(begin, end, thread);
      });
      return;
    }
#endif
    static_cast<void>(threads);
    if (count > 0) body(0, count, 0);
  }

 private:
  // About a microsecond, which is what handing work to another thread and back takes.
  static constexpr double kCostPerThread = 1e5;

  int threads_;
#if EF_HAS_THREADS
  using Call = void (*)(const void* body, Index begin, Index end, int thread);
  class Workers;
  void spread(int threads, Index count, const void* body, Call call);
  Workers* workers_ = nullptr;
#endif
};

}  // namespace edgeflow
