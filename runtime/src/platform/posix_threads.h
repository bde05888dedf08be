// platform/threads.h, with POSIX threads.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <csignal>

namespace edgeflow::platform {

class Thread {
 public:
  bool start(void* (*function)(void*), void* argument) {
    // The application's signals are not for this thread.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(&thread_, nullptr, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return started;
  }
  void join() const { pthread_join(thread_, nullptr); }

 private:
  pthread_t thread_ = {};
};

class Sleepers {
 public:
  template <typename Done>
  void sleep_until(const Done& done) {
    pthread_mutex_lock(&mutex_);
    ++count_;
    while (!done()) pthread_cond_wait(&woken_, &mutex_);
    --count_;
    pthread_mutex_unlock(&mutex_);
  }

  void wake() {
    if (!count_) return;
    // Once the mutex has been held, each sleeper is either waiting or yet to test its condition.
    pthread_mutex_lock(&mutex_);
    pthread_mutex_unlock(&mutex_);
    pthread_cond_broadcast(&woken_);
  }

 private:
  std::atomic<int> count_{0};
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t woken_ = PTHREAD_COND_INITIALIZER;
};

inline void yield_core() { sched_yield(); }

inline int fork_count() {
  static std::atomic<int> forks{0};
  static pthread_once_t registered = PTHREAD_ONCE_INIT;
  pthread_once(&registered, [] { pthread_atfork(nullptr, nullptr, [] { ++forks; }); });
  return forks.load(std::memory_order_relaxed);
}

}  // namespace edgeflow::platform
