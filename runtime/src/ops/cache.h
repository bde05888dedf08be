// Keys or values of [batch, heads, length, depth], in a form that grows along `length` in place.
//
// They lie in tiles of kTilePositions, as [tile][batch * heads][the tile's elements]. So what is in
// use is always the start of the memory, and the pages after it are never touched.
// kernels/attention.h gives the order within a tile.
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
  // The most positions that it may hold. Memory for all of them is found at once, when it first
  // needs any more. Without a capacity it moves to a larger block now and then.
  void set_capacity(Index positions) { capacity_ = positions; }
  void truncate(Index length);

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
  Index tile_bytes(const Shape& shape) const;
  Index bytes_for(const Shape& shape) const;
  void copy(char* plain, bool into_cache) const;

  Heap* heap_ = nullptr;
  Tensor tensor_;
  Buffer memory_;
  // What it held before a run that writes over some of that, as a batch of unequal lengths does.
  Buffer backup_;
  Index capacity_ = kNoCapacity;
  Index new_length_ = 0;
  CacheKind kind_ = CacheKind::kNone;
  bool backed_up_ = false;
};

}  // namespace edgeflow
