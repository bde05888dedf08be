#include "ops/cache.h"

#include <cstring>

namespace edgeflow {
namespace {

template <Index kSize>
void copy_elements(char* to, Index to_step, const char* from, Index from_step, Index count) {
  for (Index i = 0; i < count; ++i) {
    std::memcpy(to + i * to_step * kSize, from + i * from_step * kSize, kSize);
  }
}

}  // namespace

void Cache::create(Heap& heap, CacheKind kind, Type type) {
  heap_ = &heap;
  kind_ = kind;
  tensor_.data = this;
  tensor_.type = type;
  tensor_.layout = Layout::kCache;
  tensor_.shape = {0, 0, 0, 0};
}

void Cache::truncate(Index length) {
  new_length_ = lesser(length, this->length());
  commit();
}

Index Cache::tile_bytes(const Shape& shape) const {
  const Index depth = shape[kDepthAxis];
  const Index overread = round_up(depth, kTilePositions) - depth;
  return capped_product(capped_product(kTilePositions, depth) + overread, size_of(tensor_.type));
}

Cache::Slabs Cache::slabs_for(const Shape& shape) const {
  const Index bytes = round_up(capped_product(shape[0], shape[1], tile_bytes(shape)), kCacheLine);
  return {nullptr, bytes, bytes, bytes ? divide_up(shape[kLengthAxis], kTilePositions) : 0};
}

void Cache::copy_slabs(const Slabs& from, const Slabs& to) const {
  const Slabs used = slabs_for(tensor_.shape);
  for (Index i = 0; i < used.count; ++i) {
    copy_bytes(to.first + i * to.step, from.first + i * from.step, used.bytes);
  }
}

void Cache::move_to(const Slabs& slabs) {
  copy_slabs(slabs_, slabs);
  slabs_ = slabs;
}

void Cache::set_capacity(const Array<Cache>& caches, Index positions, Heap& heap, Buffer& block) {
  Index step = 0;
  for (Cache& cache : caches) {
    cache.capacity_ = positions;
    step = lesser(step + cache.slabs_for(cache.tensor_.shape).bytes, kMaxBytes);
  }
  if (positions == kNoCapacity || !step) return;
  // An odd multiple of this spreads one head's tiles over the sets of the processor's caches.
  constexpr Index kSpread = 8192;
  step = round_up(step, kSpread) | kSpread;
  const Index count = divide_up(positions, kTilePositions);
  Buffer fresh;
  // Where no block is that large, each cache finds its own memory when it is first used.
  if (!fresh.reserve(heap, capped_product(count, step)).ok()) return;
  char* next = fresh.data();
  for (Cache& cache : caches) {
    const Index bytes = cache.slabs_for(cache.tensor_.shape).bytes;
    cache.move_to({next, step, bytes, count});
    cache.memory_.clear();
    next += bytes;
  }
  block.swap(fresh);
}

Status Cache::make_room(const Shape& shape) {
  EF_REQUIRE(capacity_ == kNoCapacity || shape[kLengthAxis] <= capacity_,
             "{} positions do not fit in the cache, whose capacity is {}", shape[kLengthAxis],
             capacity_);
  Slabs wanted = slabs_for(shape);
  if (!wanted.count || (wanted.bytes <= slabs_.bytes && wanted.count <= slabs_.count)) return {};
  const Slabs used = slabs_for(tensor_.shape);
  const Index with_spare = greater(wanted.count, used.count + used.count / 2);
  wanted.count = capacity_ == kNoCapacity ? with_spare : divide_up(capacity_, kTilePositions);
  wanted.step = wanted.bytes = greater(wanted.bytes, used.count ? used.bytes : 0);
  Buffer fresh;
  EF_TRY(fresh.reserve(*heap_, capped_product(wanted.count, wanted.step)));
  wanted.first = fresh.data();
  move_to(wanted);
  memory_.swap(fresh);
  return {};
}

void Cache::assign(const Tensor& plain) {
  tensor_.shape = plain.shape;
  new_length_ = length();
  copy(plain.as<char>(), true);
}

void Cache::copy(char* plain, bool into_cache) const {
  if (!tensor_.count()) return;
  const Index depth = tensor_.shape[kDepthAxis];
  const auto copy_row = tensor_.type == EF_FLOAT16 ? copy_elements<2> : copy_elements<4>;
  for (Index head = 0; head < tensor_.shape.product(0, kLengthAxis); ++head) {
    for (Index position = 0; position < length(); ++position) {
      if (into_cache) {
        copy_row(features(head, position), feature_step(), plain, 1, depth);
      } else {
        copy_row(plain, 1, features(head, position), feature_step(), depth);
      }
      plain += depth * size_of(tensor_.type);
    }
  }
}

Status Cache::begin_writing(Index first, Index new_length) {
  Shape shape = tensor_.shape;
  shape[kLengthAxis] = new_length;
  EF_TRY(make_room(shape));
  if (first < length()) {
    const Slabs used = slabs_for(tensor_.shape);
    EF_TRY(backup_memory_.reserve(*heap_, used.count * used.step));
    backup_ = {backup_memory_.data(), used.step, used.bytes, used.count};
    copy_slabs(slabs_, backup_);
  }
  new_length_ = new_length;
  return {};
}

HeadTiles Cache::tiles(Index head) const {
  const Shape& shape = tensor_.shape;
  return {slabs_.first + head * tile_bytes(shape), slabs_.step, shape[kDepthAxis],
          tensor_.type == EF_FLOAT16};
}

char* Cache::features(Index head, Index position) const {
  const HeadTiles all = tiles(head);
  const Index position_step = kind_ == CacheKind::kKeys ? 1 : all.depth;
  return all.first + position / kTilePositions * all.step +
         position % kTilePositions * position_step * size_of(tensor_.type);
}

void Cache::commit() {
  tensor_.shape[kLengthAxis] = new_length_;
  backup_ = {};
}

void Cache::abandon() {
  if (backup_.first) copy_slabs(backup_, slabs_);
  truncate(length());
}

}  // namespace edgeflow
