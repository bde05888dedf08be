#include "platform/heap.h"

#include <cstdint>

#include "base/tensor.h"
#include "platform/platform.h"

namespace edgeflow {
namespace {

constexpr Index kWord = 8;

Index alignment_for(Index bytes) { return bytes >= kCacheLine ? kCacheLine : kWord; }

Index gap_to(const void* place, Index alignment) {
  return static_cast<Index>((0 - reinterpret_cast<uintptr_t>(place)) % alignment);
}

}  // namespace

Heap* Heap::create(void* memory, size_t size) {
  if (!memory) {
    void* place = platform::allocate(sizeof(Heap));
    return place ? new (place) Heap : nullptr;
  }
  if (size < Heap().peak()) return nullptr;
  char* start = static_cast<char*>(memory);
  Heap* heap = new (start + gap_to(start, kWord)) Heap;
  heap->next_ = reinterpret_cast<char*>(heap + 1);
  heap->capacity_ = size;
  return heap;
}

void Heap::destroy(Heap* heap) {
  if (heap && !heap->next_) platform::release(heap, sizeof(Heap));
}

void* Heap::allocate(Index bytes) {
  if (bytes > kMaxBytes) return nullptr;
  const Index alignment = alignment_for(bytes);
  // Counting the widest gap, so that what fits does not depend on where the caller's block is.
  // A 32-bit count may wrap in a long life on the system's heap, so only a set capacity is checked.
  if (capacity_ != kNoLimit && static_cast<size_t>(bytes + alignment) > capacity_ - used_) {
    return nullptr;
  }
  void* block = nullptr;
  if (!next_) {
    block = platform::allocate(bytes);
  } else {
    block = next_ + gap_to(next_, alignment);
    next_ = static_cast<char*>(block) + bytes;
  }
  if (!block) return nullptr;
  last_ = block;
  used_ += bytes + alignment;
  if (used_ > peak_) peak_ = used_;
  return block;
}

void Heap::release(void* block, Index bytes) {
  // The system's heap counts as a caller's block would, so that `peak` can size one.
  if (block == last_) {
    used_ -= bytes;
    last_ = nullptr;
    if (next_) next_ -= bytes;
  }
  if (!next_) platform::release(block, bytes);
}

Status Buffer::reserve(Heap& heap, Index bytes, Index kept) {
  if (data_ && bytes <= capacity_) return {};
  if (bytes > kMaxBytes) {
    return fail(EF_OUT_OF_MEMORY, "this needs more than the limit of {} bytes", kMaxBytes);
  }
  // What has grown once is likely to grow again, as a cache of keys and values does.
  bytes = greater(greater(bytes, 1), lesser(capacity_ + capacity_ / 2, kMaxBytes));
  if (!kept) clear();
  Buffer larger;
  larger.data_ = static_cast<char*>(heap.allocate(bytes));
  if (!larger.data_) return fail(EF_OUT_OF_MEMORY, "out of memory: no room for {} bytes", bytes);
  larger.heap_ = &heap;
  larger.capacity_ = bytes;
  copy_bytes(larger.data_, data_, kept);
  swap(larger);
  return {};
}

void Buffer::clear() {
  if (data_) heap_->release(data_, capacity_);
  data_ = nullptr;
  capacity_ = 0;
}

void Buffer::swap(Buffer& other) {
  std::swap(heap_, other.heap_);
  std::swap(data_, other.data_);
  std::swap(capacity_, other.capacity_);
}

}  // namespace edgeflow
