// Ops that pick elements by their values.
#include <algorithm>
#include <cstring>

#include "ops/operands.h"
#include "scalar/convert.h"

namespace edgeflow {
namespace {

// Keys whose order as unsigned numbers is the elements' own, with NaN the largest and 0 equal to
// -0.
void make_keys(const void* from, Type type, Index count, bool descending, uint64_t* keys) {
  constexpr uint64_t kTop = uint64_t{1} << 63;
  constexpr uint64_t kInfinity = uint64_t{0x7FF} << 52;
  convert(from, type, 1, keys, is_float(type) ? EF_FLOAT64 : wide_type(type), count);
  for (Index i = 0; i < count; ++i) {
    uint64_t key = keys[i];
    if (is_float(type)) {
      const uint64_t size = key & ~kTop;
      key = size > kInfinity ? ~uint64_t{0} : key & kTop ? kTop - size : kTop + size;
    } else if (type != EF_UINT64) {
      key ^= kTop;
    }
    keys[i] = descending ? ~key : key;
  }
}

// The indices of the `wanted` smallest keys, in order; equals by index.
void rank_keys(const uint64_t* keys, Index count, Index wanted, int64_t* order) {
  const auto before = [keys](int64_t a, int64_t b) {
    return keys[a] != keys[b] ? keys[a] < keys[b] : a < b;
  };
  for (Index i = 0; i < wanted; ++i) order[i] = i;
  std::make_heap(order, order + wanted, before);
  for (Index i = wanted; i < count; ++i) {
    if (keys[i] >= keys[order[0]]) continue;
    std::pop_heap(order, order + wanted, before);
    order[wanted - 1] = i;
    std::push_heap(order, order + wanted, before);
  }
  std::sort_heap(order, order + wanted, before);
}

// As `rank_keys` would place it: the first NaN, or else the first of the largest.
Index place_of_largest(const float* row, Index count) {
  float largest = row[0];
  bool ordered = true;
  for (Index i = 0; i < count; ++i) {
    largest = row[i] > largest ? row[i] : largest;
    ordered &= row[i] == row[i];
  }
  Index place = 0;
  for (Index i = count - 1; i >= 0; --i) {
    place = (ordered ? row[i] == largest : row[i] != row[i]) ? i : place;
  }
  return place;
}

Status prepare_top_k(Op& op) {
  using namespace ops::top_k;
  const Tensor& x = op.input(kX);
  EF_TRY(require_rank(x, 1));
  Index k = 0;
  EF_TRY(read_size(op.input(kK), k));
  EF_REQUIRE(k >= 0 && k <= x.shape.last(), "it cannot take {} of {} elements", k, x.shape.last());
  Shape shape = x.shape;
  shape[shape.rank - 1] = k;
  op.set_work(0, 10.0 * static_cast<double>(x.count()));
  EF_TRY(op.request_scratch(capped_product(x.shape.last(), 8)));
  EF_TRY(op.set_output(x.type, shape));
  return op.set_output(EF_INT64, shape, 1);
}

Status run_top_k(Op& op) {
  using namespace ops::top_k;
  const Tensor& x = op.input(kX);
  const Index length = x.shape.last();
  const Index k = op.output().shape.last();
  const Index size = size_of(x.type);
  const bool largest = op.attributes<Attributes>().largest;
  op.parallel(x.count() / length, [&](Index begin, Index end, int thread) {
    for (Index row = begin; row < end; ++row) {
      const char* from = x.as<char>() + row * length * size;
      int64_t* order = op.output(1).as<int64_t>() + row * k;
      if (k == 1 && largest && x.type == EF_FLOAT32) {
        *order = place_of_largest(x.as<float>() + row * length, length);
      } else {
        make_keys(from, x.type, length, largest, op.scratch<uint64_t>(thread));
        rank_keys(op.scratch<uint64_t>(thread), length, k, order);
      }
      for (Index i = 0; i < k; ++i) {
        std::memcpy(op.output().as<char>() + (row * k + i) * size, from + order[i] * size, size);
      }
    }
  });
  return {};
}

Status prepare_true_places(Op& op) {
  using namespace ops::true_places;
  EF_TRY(require_type(op.input(kMask), EF_BOOL));
  EF_TRY(require_rank(op.input(kMask), 1, 1));
  EF_TRY(op.set_output(EF_INT64, op.input(kMask).shape));
  return op.set_output(EF_INT64, {}, 1);
}

// Result 0 has been filled up to `end`, with `count` picks.
Status finish_picks(const Op& op, int64_t* end, Index count) {
  std::fill(end, op.output().as<int64_t>() + op.output().count(), 0);
  *op.output(1).as<int64_t>() = count;
  return {};
}

Status run_true_places(Op& op) {
  using namespace ops::true_places;
  auto* places = op.output().as<int64_t>();
  Index count = 0;
  for (Index i = 0; i < op.input(kMask).shape[0]; ++i) {
    if (op.input(kMask).as<uint8_t>()[i]) places[count++] = i;
  }
  return finish_picks(op, places + count, count);
}

struct Box {
  explicit Box(const float* corners)
      : low{std::min(corners[0], corners[2]), std::min(corners[1], corners[3])},
        high{std::max(corners[0], corners[2]), std::max(corners[1], corners[3])} {}

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  float intersection_over_union(const Box& other) const {
    const auto side = [&](int i) {
      return std::max(std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]), 0.0F);
    };
    const float shared = side(0) * side(1);
    return shared / (area() + other.area() - shared);
  }

  float low[2];
  float high[2];
};

Status prepare_suppress_boxes(Op& op) {
  using namespace ops::suppress_boxes;
  const Tensor& scores = op.input(kScores);
  EF_TRY(require_type(op.input(kBoxes), EF_FLOAT32));
  EF_TRY(require_type(scores, EF_FLOAT32));
  EF_TRY(require_rank(scores, 3, 3));
  EF_TRY(require_shape("the boxes", op.input(kBoxes), {scores.shape[0], scores.shape[2], 4}));
  EF_TRY(require_scalar(op.input(kOverlap), EF_FLOAT32));
  EF_TRY(require_scalar(op.input(kThreshold), EF_FLOAT32));
  Index limit = 0;
  EF_TRY(read_size(op.input(kLimit), limit));
  EF_TRY(op.request_scratch(0, capped_product(scores.shape[2], 24)));
  EF_TRY(op.set_output(EF_INT64,
                       {scores.shape.product(0, 2) * clamped(limit, 0, scores.shape[2]), 3}));
  return op.set_output(EF_INT64, {}, 1);
}

Status run_suppress_boxes(Op& op) {
  using namespace ops::suppress_boxes;
  const Shape& shape = op.input(kScores).shape;
  const Index count = shape[2];
  const Index lists = op.output().count() ? shape[0] * shape[1] : 0;
  const float overlap = *op.input(kOverlap).as<float>();
  const float threshold = *op.input(kThreshold).as<float>();
  auto* keys = op.shared_scratch<uint64_t>();
  auto* candidates = op.shared_scratch<int64_t>() + count;
  int64_t* order = candidates + count;
  auto* picks = op.output().as<int64_t>();
  Index total = 0;
  for (Index list = 0; list < lists; ++list) {
    const float* boxes = op.input(kBoxes).as<float>() + list / shape[1] * count * 4;
    const float* scores = op.input(kScores).as<float>() + list * count;
    Index found = 0;
    for (Index i = 0; i < count; ++i) {
      if (!(scores[i] > threshold)) continue;
      make_keys(scores + i, EF_FLOAT32, 1, true, keys + found);
      candidates[found++] = i;
    }
    rank_keys(keys, found, found, order);
    const Index first = total;
    for (Index i = 0; i < found && total - first < op.output().shape[0] / lists; ++i) {
      const int64_t candidate = candidates[order[i]];
      const Box box(boxes + candidate * 4);
      bool kept = true;
      for (Index j = first; j < total && kept; ++j) {
        kept = !(box.intersection_over_union(Box(boxes + picks[j * 3 + 2] * 4)) > overlap);
      }
      if (!kept) continue;
      int64_t* pick = picks + 3 * total++;
      pick[0] = list / shape[1];
      pick[1] = list % shape[1];
      pick[2] = candidate;
    }
  }
  return finish_picks(op, picks + 3 * total, total);
}

}  // namespace

EF_DEFINE_OP(top_k, prepare_top_k, run_top_k);
EF_DEFINE_OP(true_places, prepare_true_places, run_true_places);
EF_DEFINE_OP(suppress_boxes, prepare_suppress_boxes, run_suppress_boxes);

}  // namespace edgeflow
