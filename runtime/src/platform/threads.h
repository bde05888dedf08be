// What the thread pool asks of a system, in namespace edgeflow::platform:
//   Thread         start(function, argument) gives false if there is none to be had; join()
//   Sleepers       where threads sleep_until(done), and another, having made that true, calls
//   wake() yield_core()   offers this thread's core to others fork_count()   is greater in a forked
//   child, which has none of its parent's threads
#pragma once

#if defined(__wasm__)
#include "platform/wasm_threads.h"
#elif defined(_WIN32)
#include "platform/windows_threads.h"
#else
#include "platform/posix_threads.h"
#endif
