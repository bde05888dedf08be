#include "platform/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <csignal>
#include <new>

#include "platform/cpu.h"

namespace edgeflow {
namespace {

// An idle worker spins this long before it sleeps: past the gaps within and between runs.
constexpr double kSpinSeconds = 1e-3;
constexpr int kSpinsPerYield = 512;

// A forked child has none of its parent's threads.
std::atomic<int> forks{0};

void count_forks() {
  static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  static_cast<void>(registered);
}

// Gives true now and then, after offering the core to other threads.
bool relax(int& spins) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
  if (++spins < kSpinsPerYield) return false;
  spins = 0;
  sched_yield();
  return true;
}

}  // namespace

// Each thread has a share of the loop, the same from op to op so that its data stays in its cache.
// It takes that share in shrinking chunks, then helps with the others'. So a worker that is asleep,
// slow or missing delays nothing that it has not begun.
class ThreadPool::Workers {
 public:
  explicit Workers(int threads) {
    count_forks();
    // The application's signals are not for these threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (; started_ < threads; ++started_) {
      Worker& worker = all_[started_];
      worker.owner = this;
      if (pthread_create(&worker.thread, nullptr, &Workers::serve, &worker) != 0) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  ~Workers() {
    stopping_ = true;
    gate_ += kRound;
    wake();
    for (int i = 1; i < started_; ++i) pthread_join(all_[i].thread, nullptr);
  }

  bool lost_in_fork() const { return forks_ != forks.load(std::memory_order_relaxed); }

  void run(int threads, Index count, const void* body, Call call) {
    threads_ = static_cast<int>(lesser(threads, count));
    body_ = body;
    call_ = call;
    for (int i = 0; i < threads_; ++i) {
      all_[i].next.store(share_start(count, i), std::memory_order_relaxed);
      all_[i].end = share_start(count, i + 1);
      all_[i].smallest_chunk = divide_up(count, Index{threads_} * kMostChunks);
    }
    gate_ += kRound + kOpen;
    if (sleepers_) wake();
    work(0);
    gate_ -= kOpen;
    for (int spins = 0; gate_.load(std::memory_order_acquire) & kInside;) relax(spins);
  }

 private:
  struct alignas(kCacheLine) Worker {
    std::atomic<Index> next{0};
    Index end = 0;
    Index smallest_chunk = 1;
    Workers* owner = nullptr;
    pthread_t thread = {};
  };

  // Each loop is a round. The gate is one word that holds, from its high bits down, the round's
  // number, whether workers may still enter it, and how many are inside.
  static constexpr uint32_t kOpen = 1 << 10;
  static constexpr uint32_t kInside = kOpen - 1;
  static constexpr uint32_t kRound = 2 * kOpen;
  static constexpr Index kMostChunks = 8;

  Index share_start(Index count, int thread) const {
    return static_cast<Index>(int64_t{count} * thread / threads_);
  }

  void work(int thread) {
    for (int turn = 0; turn < threads_; ++turn) {
      Worker& share = all_[(thread + turn) % threads_];
      Index begin = share.next.load(std::memory_order_relaxed);
      while (begin < share.end) {
        const Index end =
            lesser(begin + greater((share.end - begin) / 2, share.smallest_chunk), share.end);
        if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
        call_(body_, begin, end, thread);
        begin = share.next.load(std::memory_order_relaxed);
      }
    }
  }

  void wake() {
    pthread_mutex_lock(&mutex_);
    pthread_cond_broadcast(&woken_);
    pthread_mutex_unlock(&mutex_);
  }

  uint32_t await_round_after(uint32_t round) {
    double deadline = 0;
    for (int spins = 0;;) {
      const uint32_t gate = gate_.load(std::memory_order_acquire);
      if (gate / kRound != round) return gate;
      if (!relax(spins)) continue;
      const double now = platform::seconds();
      if (deadline == 0) deadline = now + kSpinSeconds;
      if (now < deadline) continue;
      pthread_mutex_lock(&mutex_);
      ++sleepers_;
      while (gate_ / kRound == round) pthread_cond_wait(&woken_, &mutex_);
      --sleepers_;
      pthread_mutex_unlock(&mutex_);
    }
  }

  static void* serve(void* argument) {
    const StandardFloatMode mode;
    auto* worker = static_cast<Worker*>(argument);
    Workers& workers = *worker->owner;
    const auto thread = static_cast<int>(worker - workers.all_);
    for (uint32_t round = 0; !workers.stopping_;) {
      uint32_t gate = workers.await_round_after(round);
      while ((gate & kOpen) && !workers.gate_.compare_exchange_weak(gate, gate + 1)) {
      }
      round = gate / kRound;
      if (!(gate & kOpen)) continue;
      if (thread < workers.threads_) workers.work(thread);
      --workers.gate_;
    }
    return nullptr;
  }

  alignas(kCacheLine) std::atomic<uint32_t> gate_{0};
  int threads_ = 0;
  const void* body_ = nullptr;
  Call call_ = nullptr;
  alignas(kCacheLine) std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  int started_ = 1;
  int forks_ = forks;
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t woken_ = PTHREAD_COND_INITIALIZER;
  Worker all_[kMaxThreads];
};

ThreadPool::~ThreadPool() {
  if (!workers_) return;
  if (!workers_->lost_in_fork()) workers_->~Workers();
  platform::release(workers_, sizeof(Workers));
}

void ThreadPool::spread(int threads, Index count, const void* body, Call call) {
  if (!workers_ || workers_->lost_in_fork()) {
    void* place = workers_ ? workers_ : platform::allocate(sizeof(Workers));
    if (!place) {
      call(body, 0, count, 0);
      return;
    }
    workers_ = new (place) Workers(threads_);
  }
  workers_->run(threads, count, body, call);
}

}  // namespace edgeflow
