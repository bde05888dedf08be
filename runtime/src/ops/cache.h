// Keys or values of [batch, heads, length, depth], in a form that grows along `length` in place.
//
// Each head lies in tiles of kTilePositions, and kernels/attention.h gives the order within one.
// The tiles of all heads for the same positions make a slab, and the slabs follow one another. So
// what is in use is always the start of the memory, and the pages after it are never touched.
//
// A run appends beyond the length, and its caller then commits or abandons that.
#pragma once

#include "base/tensor.h"
#include "kernels/attention.h"
#include "platform/heap.h"

namespace edgeflow {

// As in the schema.
enum class CacheKind : uint8_t { kNone, kKeys, kValues };

class Cache {
 public:
  static constexpr int kLengthAxis = 2;
  static constexpr int kDepthAxis = 3;
  static constexpr Index kNoCapacity = 0;

  // Whether a cache can hold such a tensor.
  static bool holds(const Tensor& plain) {
    return plain.shape.rank == 4 && (plain.type == EF_FLOAT16 || plain.type == EF_FLOAT32);
  }
  // The cache that a tensor stands for, or null.
  static Cache* behind(const Tensor& tensor) {
    return tensor.layout == Layout::kCache ? tensor.as<Cache>() : nullptr;
  }

  void create(Heap& heap, CacheKind kind, Type type);
  CacheKind kind() const { return kind_; }
  // What stands for the cache in a graph. It has the cache's type and shape, but no elements.
  const Tensor& tensor() const { return tensor_; }
  Index length() const { return tensor_.shape[kLengthAxis]; }
  void truncate(Index length);

  // Sets the most positions that each cache may hold, and moves them all into `block`, with their
  // slabs in turn. Then one huge page serves many layers, and still few unused bytes are touched.
  // Without a capacity, a cache moves to a larger block of its own now and then.
  static void set_capacity(const Array<Cache>& caches, Index positions, Heap& heap, Buffer& block);

  // From and to plain tensors, whose elements may be at any alignment.

  // Changes nothing that it holds. After it, `assign` has room for a tensor of this shape.
  Status make_room(const Shape& shape);
  void assign(const Tensor& plain);
  void copy_to(void* plain) const { copy(static_cast<char*>(plain), false); }

  // For a run.

  // The run will write from position `first` on, and leave `new_length` positions.
  Status begin_writing(Index first, Index new_length);
  // `head` counts through the whole batch.
  HeadTiles tiles(Index head) const;
  // Where the first feature of a position is, and the elements from each feature to the next.
  char* features(Index head, Index position) const;
  Index feature_step() const { return kind_ == CacheKind::kKeys ? kTilePositions : 1; }
  void commit();
  void abandon();

 private:
  // Room for `count` slabs of up to `bytes` each.
  struct Slabs {
    char* first = nullptr;
    Index step = 0;
    Index bytes = 0;
    Index count = 0;
  };

  Index tile_bytes(const Shape& shape) const;
  // The least room for that shape.
  Slabs slabs_for(const Shape& shape) const;
  // These copy what the cache holds.
  void copy_slabs(const Slabs& from, const Slabs& to) const;
  void move_to(const Slabs& slabs);
  void copy(char* plain, bool into_cache) const;

  Heap* heap_ = nullptr;
  Tensor tensor_;
  Slabs slabs_;
  // Empty while the slabs are in a shared block.
  Buffer memory_;
  // What it held before a run that writes over some of that, as a batch of unequal lengths does.
  Slabs backup_;
  Buffer backup_memory_;
  Index capacity_ = kNoCapacity;
  Index new_length_ = 0;
  CacheKind kind_ = CacheKind::kNone;
};

}  // namespace edgeflow
