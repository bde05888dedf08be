// What the C interface's opaque types are.
#pragma once

#include "base/config.h"
#include "executor/interpreter.h"
#include "model/listed_labels.h"
#include "platform/cores.h"
#include "platform/platform.h"

struct ef_model {
  explicit ef_model(edgeflow::Heap& heap) : heap(heap) {}

  edgeflow::Heap& heap;
  edgeflow::platform::Mapping mapping;
  edgeflow::Model model;
#if !EF_SMALL_MEMORY
  edgeflow::ListedLabels listed_labels;
#endif
};

struct ef_interpreter {
  ef_interpreter(edgeflow::Heap& heap, const edgeflow::Model& model, int threads)
      : heap(heap), interpreter(model, heap, threads) {}

  edgeflow::Heap& heap;
  edgeflow::Interpreter interpreter;
};

namespace edgeflow {

// Makes a handle inside a heap of its own.
template <typename Handle, typename... Arguments>
Status create_handle(void* memory, size_t size, Handle*& handle, const Arguments&... arguments) {
  Heap* heap = Heap::create(memory, size);
  void* place = heap ? heap->allocate(sizeof(Handle)) : nullptr;
  if (!place) {
    Heap::destroy(heap);
    return out_of_memory();
  }
  handle = new (place) Handle(*heap, arguments...);
  return {};
}

template <typename Handle>
void destroy_handle(Handle* handle) {
  if (!handle) return;
  Heap& heap = handle->heap;
  handle->~Handle();
  heap.release(handle, sizeof(Handle));
  Heap::destroy(&heap);
}

inline Status choose_threads(int32_t asked, int& count) {
  EF_REQUIRE(asked >= 0, "{} is not a number of threads", asked);
  count = static_cast<int>(lesser(asked ? asked : default_threads(), ThreadPool::kMaxThreads));
  return {};
}

inline Status check_index(const char* what, size_t index, Index count) {
  EF_REQUIRE(index < static_cast<size_t>(count), "there is no {} {}; there are {}", what, index,
             count);
  return {};
}

template <typename T>
Status import_span(const T* data, size_t count, Span<T>& span) {
  EF_REQUIRE(data || !count, "an argument is null");
  EF_REQUIRE(count <= kMaxBytes / sizeof(T), "an argument's size is over the limit");
  span = {data, static_cast<Index>(count)};
  return {};
}

#define EF_CHECK(call)                                                           \
  do {                                                                           \
    if (const ::edgeflow::Status tried = (call); !tried.ok()) return tried.code; \
  } while (false)

#define EF_CHECK_POINTERS(condition)                                                     \
  do {                                                                                   \
    if (!(condition)) return ::edgeflow::fail(EF_BAD_INPUT, "an argument is null").code; \
  } while (false)

}  // namespace edgeflow
