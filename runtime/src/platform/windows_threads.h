// platform/threads.h, with the threads of Windows.
#pragma once

#include <process.h>
#include <windows.h>

#include <atomic>

namespace edgeflow::platform {

class Thread {
 public:
  bool start(void* (*function)(void*), void* argument) {
    function_ = function;
    argument_ = argument;
    handle_ = reinterpret_cast<HANDLE>(_beginthreadex(nullptr, 0, &enter, this, 0, nullptr));
    return handle_ != nullptr;
  }
  void join() const {
    WaitForSingleObject(handle_, INFINITE);
    CloseHandle(handle_);
  }

 private:
  static unsigned __stdcall enter(void* self) {
    const auto* thread = static_cast<const Thread*>(self);
    thread->function_(thread->argument_);
    return 0;
  }

  void* (*function_)(void*) = nullptr;
  void* argument_ = nullptr;
  HANDLE handle_ = nullptr;
};

class Sleepers {
 public:
  template <typename Done>
  void sleep_until(const Done& done) {
    AcquireSRWLockExclusive(&lock_);
    ++count_;
    while (!done()) SleepConditionVariableSRW(&woken_, &lock_, INFINITE, 0);
    --count_;
    ReleaseSRWLockExclusive(&lock_);
  }

  void wake() {
    if (!count_) return;
    // Once the lock has been held, each sleeper is either waiting or yet to test its condition.
    AcquireSRWLockExclusive(&lock_);
    ReleaseSRWLockExclusive(&lock_);
    WakeAllConditionVariable(&woken_);
  }

 private:
  std::atomic<int> count_{0};
  SRWLOCK lock_ = SRWLOCK_INIT;
  CONDITION_VARIABLE woken_ = CONDITION_VARIABLE_INIT;
};

inline void yield_core() { SwitchToThread(); }

// Windows has no fork.
inline int fork_count() { return 0; }

}  // namespace edgeflow::platform
