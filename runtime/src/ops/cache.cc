#include "ops/cache.h"

#include <cstring>

#include "platform/platform.h"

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

Index Cache::bytes_for(const Shape& shape) const {
  const Index tile_count = divide_up(shape[kLengthAxis], kTilePositions);
  return capped_product(tile_count, shape[0], shape[1], tile_bytes(shape));
}

Status Cache::make_room(const Shape& shape) {
  EF_REQUIRE(capacity_ == kNoCapacity || shape[kLengthAxis] <= capacity_,
             "{} positions do not fit in the cache, whose capacity is {}", shape[kLengthAxis],
             capacity_);
  if (bytes_for(shape) <= memory_.capacity()) return {};
  Shape full = shape;
  full[kLengthAxis] = greater(shape[kLengthAxis], capacity_);
  EF_TRY(memory_.reserve(*heap_, bytes_for(full), bytes_for(tensor_.shape)));
  platform::use_small_pages(memory_.data(), memory_.capacity());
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
    EF_TRY(backup_.reserve(*heap_, bytes_for(tensor_.shape)));
    copy_bytes(backup_.data(), memory_.data(), bytes_for(tensor_.shape));
    backed_up_ = true;
  }
  new_length_ = new_length;
  return {};
}

HeadTiles Cache::tiles(Index head) const {
  const Shape& shape = tensor_.shape;
  const Index bytes = tile_bytes(shape);
  return {memory_.data() + head * bytes, shape[0] * shape[1] * bytes, shape[kDepthAxis],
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
  backed_up_ = false;
}

void Cache::abandon() {
  if (backed_up_) copy_bytes(memory_.data(), backup_.data(), bytes_for(tensor_.shape));
  truncate(length());
}

}  // namespace edgeflow
