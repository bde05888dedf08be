// AddressSanitizer sees an arena as one block. While a fence lives, it sees one op's part alone.
#pragma once

#include "executor/step.h"

#if defined(EF_SANITIZED)
#include <sanitizer/asan_interface.h>
#endif

namespace edgeflow {

class ArenaFence {
 public:
#if defined(EF_SANITIZED)
  ArenaFence(const Buffer& arena, const Step& step) : arena_(arena) {
    // A chain runs several ops at once, and control flow passes on more than it reads.
    if (step.chain.producer || step.is_control_flow()) return;
    const Op& op = step.op;
    ASAN_POISON_MEMORY_REGION(arena.data(), arena.capacity());
    open(op.shared_scratch<char>(), op.requests().scratch_bytes());
    for (Index i = 0; i < op.input_count(); ++i) {
      if (op.optional(i)) open(op.input(i).data, op.input(i).bytes());
    }
    for (Index i = 0; i < op.output_count(); ++i) open(op.output(i).data, op.output(i).bytes());
  }
  ~ArenaFence() { open(arena_.data(), arena_.capacity()); }

 private:
  void open(const void* data, Index bytes) const {
    const auto start =
        reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(arena_.data());
    if (start >= static_cast<size_t>(arena_.capacity())) return;
    ASAN_UNPOISON_MEMORY_REGION(data, lesser(bytes, arena_.capacity() - static_cast<Index>(start)));
  }

  const Buffer& arena_;
#else
  ArenaFence(const Buffer& /*arena*/, const Step& /*step*/) {}
#endif
};

}  // namespace edgeflow
