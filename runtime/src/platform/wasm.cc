// WebAssembly: a heap and no files. The memory, the clock and the threads come from runtime/js.
#include <cstdlib>
#include <new>
#include <utility>

#include "edgeflow.h"
#include "platform/platform.h"
#include "platform/threads.h"

extern "C" [[clang::import_name("milliseconds")]] double ef_host_milliseconds();

namespace edgeflow::platform {

// simd/wasm/floats.h reads whole vectors, so a block is followed by memory that nothing else
// uses.
void* allocate(Index bytes) {
  return std::aligned_alloc(kCacheLine, round_up(bytes, kCacheLine) + kCacheLine);
}
void release(void* block, Index /*bytes*/) { std::free(block); }

Status map_file(const char* /*path*/, Mapping& /*mapping*/) {
  return fail(EF_BAD_MODEL, "WebAssembly has no files");
}
void unmap_file(const Mapping& /*mapping*/) {}
void drop_pages(const void* /*start*/, Index /*bytes*/) {}

Index second_level_cache() { return 0; }
int usable_cores() { return 1; }
double seconds() { return ef_host_milliseconds() / 1000; }
const char* environment(const char* /*name*/) { return nullptr; }

// A JavaScript worker. It cannot be started in the middle of a run, so runtime/js starts it with
// the model, and it waits here to be given a function.
struct HostWorker {
  std::atomic<void* (*)(void*)> function{nullptr};
  void* argument = nullptr;
  Sleepers sleepers;
  HostWorker* next = nullptr;
};

namespace {

// As large as the calling thread's, in cmake/wasm.cmake.
constexpr Index kStackBytes = Index{1024} * 1024;
// Only the calling thread uses this list.
HostWorker* idle_workers = nullptr;

}  // namespace

bool Thread::start(void* (*function)(void*), void* argument) {
  if (!idle_workers) return false;
  worker_ = std::exchange(idle_workers, idle_workers->next);
  worker_->argument = argument;
  worker_->function = function;
  worker_->sleepers.wake();
  return true;
}

void Thread::join() const {
  worker_->sleepers.sleep_until([this] { return !worker_->function; });
  worker_->next = std::exchange(idle_workers, worker_);
}

}  // namespace edgeflow::platform

// For runtime/js, which puts files and inputs into the module's memory, and starts its workers.
extern "C" {

EF_API void* ef_wasm_allocate(size_t bytes) {
  constexpr size_t kMost = PTRDIFF_MAX - 2 * edgeflow::kCacheLine;
  if (bytes > kMost) return nullptr;
  return edgeflow::platform::allocate(static_cast<edgeflow::Index>(bytes));
}

EF_API void ef_wasm_release(void* block) { edgeflow::platform::release(block, 0); }

// Makes room for one more worker. The address is also the top of its stack. Null without memory.
EF_API void* ef_wasm_add_worker() {
  namespace platform = edgeflow::platform;
  auto* stack =
      static_cast<char*>(platform::allocate(platform::kStackBytes + sizeof(platform::HostWorker)));
  if (!stack) return nullptr;
  auto* worker = new (stack + platform::kStackBytes) platform::HostWorker;
  worker->next = std::exchange(platform::idle_workers, worker);
  return worker;
}

// Runs on the worker, until that is terminated. The C library and the last error are kept for one
// thread here, so a worker must neither allocate nor fail. Kernels do not.
EF_API void ef_wasm_serve(edgeflow::platform::HostWorker* worker) {
  for (;;) {
    worker->sleepers.sleep_until([worker] { return worker->function != nullptr; });
    worker->function.load()(worker->argument);
    worker->function = nullptr;
    worker->sleepers.wake();
  }
}
}
