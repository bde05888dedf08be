#include "platform/thread_pool.h"

#include <atomic>
#include <new>

#include "platform/cpu.h"
#include "platform/threads.h"

namespace edgeflow {
namespace {

// An idle worker spins this long before it sleeps: past the gaps within and between runs.
constexpr double kIdleSeconds = 1e-3;
// The caller spins this long for the workers' last chunks. A worker that takes longer has probably
// lost its core, so the caller sleeps, and the system can move the worker onto the caller's.
constexpr double kPatienceSeconds = 2e-4;
// A worker offers its core to other programs this often, between chunks. That is sooner than the
// system would take it away, in the middle of a chunk that the caller is going to wait for.
constexpr double kTurnSeconds = 5e-4;

// Spins until done(), or gives false after about `seconds`. It calls meanwhile() now and then.
template <typename Done, typename Meanwhile>
bool spin_until(double seconds, const Done& done, const Meanwhile& meanwhile) {
  constexpr int kSpinsBetweenChecks = 512;
  for (double deadline = 0;;) {
    for (int spin = 0; spin < kSpinsBetweenChecks; ++spin) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    meanwhile();
    const double now = platform::seconds();
    if (deadline == 0) deadline = now + seconds;
    if (now >= deadline) return false;
  }
}

}  // namespace

// Each thread has a share of the loop, the same from op to op so that its data stays in its cache.
// It takes that share in shrinking chunks, then helps with the others'. So a worker that is asleep,
// slow or missing delays nothing that it has not begun.
class ThreadPool::Workers {
 public:
  explicit Workers(int threads) {
    for (; started_ < threads; ++started_) {
      Worker& worker = all_[started_];
      worker.owner = this;
      if (!worker.thread.start(&Workers::start, &worker)) break;
    }
  }

  ~Workers() {
    stopping_ = true;
    gate_ += kRound;
    idle_workers_.wake();
    for (int i = 1; i < started_; ++i) all_[i].thread.join();
  }

  bool lost_in_fork() const { return forks_ != platform::fork_count(); }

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
    idle_workers_.wake();
    work(0, [] { return false; });
    gate_ -= kOpen;
    // The caller never yields, since on a busy machine that would cost it a whole time slice.
    const auto all_left = [this] { return !(gate_ & kInside); };
    if (!spin_until(kPatienceSeconds, all_left, [] {})) waiting_caller_.sleep_until(all_left);
  }

 private:
  struct alignas(kCacheLine) Worker {
    std::atomic<Index> next{0};
    Index end = 0;
    Index smallest_chunk = 1;
    Workers* owner = nullptr;
    platform::Thread thread;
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

  // Takes chunks until none is left, and then gives true; or until must_pause() after one.
  template <typename MustPause>
  bool work(int thread, const MustPause& must_pause) {
    for (int turn = 0; turn < threads_; ++turn) {
      Worker& share = all_[(thread + turn) % threads_];
      Index begin = share.next.load(std::memory_order_relaxed);
      while (begin < share.end) {
        const Index end =
            lesser(begin + greater((share.end - begin) / 2, share.smallest_chunk), share.end);
        if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
        call_(body_, begin, end, thread);
        if (must_pause()) return false;
        begin = share.next.load(std::memory_order_relaxed);
      }
    }
    return true;
  }

  void serve(int thread) {
    double turn_end = 0;
    const auto yield = [&] {
      platform::yield_core();
      turn_end = platform::seconds() + kTurnSeconds;
    };
    const auto turn_is_over = [&] { return platform::seconds() >= turn_end; };
    for (uint32_t finished_round = 0; !stopping_;) {
      const auto has_work = [&] { return gate_ / kRound != finished_round; };
      if (!spin_until(kIdleSeconds, has_work, yield)) {
        idle_workers_.sleep_until(has_work);
        turn_end = platform::seconds() + kTurnSeconds;
      }
      uint32_t gate = gate_;
      while ((gate & kOpen) && !gate_.compare_exchange_weak(gate, gate + 1)) {
      }
      bool finished = true;
      if (gate & kOpen) {
        finished = thread >= threads_ || work(thread, turn_is_over);
        --gate_;
        waiting_caller_.wake();
      }
      if (finished) {
        finished_round = gate / kRound;
      } else {
        yield();
      }
    }
  }

  static void* start(void* argument) {
    const StandardFloatMode mode;
    auto* worker = static_cast<Worker*>(argument);
    worker->owner->serve(static_cast<int>(worker - worker->owner->all_));
    return nullptr;
  }

  alignas(kCacheLine) std::atomic<uint32_t> gate_{0};
  int threads_ = 0;
  const void* body_ = nullptr;
  Call call_ = nullptr;
  alignas(kCacheLine) platform::Sleepers idle_workers_;
  platform::Sleepers waiting_caller_;
  std::atomic<bool> stopping_{false};
  int started_ = 1;
  int forks_ = platform::fork_count();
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
