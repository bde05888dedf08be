// Ops that address elements by index.
#include <cstring>

#include "kernels/reduction.h"
#include "ops/indices.h"
#include "ops/operands.h"
#include "scalar/arithmetic.h"
#include "scalar/convert.h"

namespace edgeflow {
namespace {

Status append_axes(Shape& shape, const Shape& from, int first, int end) {
  EF_REQUIRE(shape.rank + end - first <= kMaxRank, "the result would have too many axes");
  for (int axis = first; axis < end; ++axis) shape.append(from[axis]);
  return {};
}

void copy_slice(char* to, const char* from, Index bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else {
    std::memcpy(to, from, bytes);
  }
}

// A tensor as [outer, length, inner] about one of its axes.
struct AboutAxis {
  AboutAxis(const Shape& shape, int axis) {
    outer = shape.product(0, axis);
    length = shape[axis];
    inner = shape.product(axis + 1, shape.rank);
  }

  // Calls visit(outer index, index below `count`, their place in the result) for every pair.
  template <typename Visit>
  void each(const Op& op, Index count, const Visit& visit) const {
    op.parallel(outer * count, [&](Index begin, Index end, int /*thread*/) {
      for (Index at = begin, block = at / count, i = at % count; at < end; ++at) {
        visit(block, i, at);
        if (++i < count) continue;
        i = 0;
        ++block;
      }
    });
  }

  Index outer;
  Index length;
  Index inner;
};

Status prepare_gather(Op& op) {
  using namespace ops::gather;
  const Tensor& x = op.input(kX);
  const Tensor& indices = op.input(kIndices);
  const int axis = op.attributes<Attributes>().axis;
  EF_TRY(require_attributes(axis < op.input(kX).shape.rank));
  EF_TRY(require_indices(indices));
  EF_REQUIRE(
      x.layout == Layout::kPlain || (x.layout == Layout::kPanels && axis == x.shape.rank - 1),
      "it reads panels by column alone");
  Shape shape;
  EF_TRY(append_axes(shape, x.shape, 0, axis));
  EF_TRY(append_axes(shape, indices.shape, 0, indices.shape.rank));
  EF_TRY(append_axes(shape, x.shape, axis + 1, x.shape.rank));
  EF_TRY(op.set_output(x.type, shape));
  op.set_work(0, 2.0 * static_cast<double>(shape.count()));
  return {};
}

// Rows so short that a call to copy one would take longer than the copy. Decision trees spend their
// time on such lookups, and so does the warping of grey and colour images.
template <Index kRowBytes>
Status look_up_rows(const Op& op, const Tensor& table, Index length, const Tensor& indices) {
  op.parallel(indices.count(), [&](Index begin, Index end, int /*thread*/) {
    const char* rows = table.as<char>();
    const int32_t* places = indices.as<int32_t>();
    char* out = op.output().as<char>();
    for (Index i = begin; i < end; ++i) {
      const Index place = places[i] < 0 ? places[i] + length : places[i];
      std::memcpy(out + i * kRowBytes, rows + place * kRowBytes, kRowBytes);
    }
  });
  return {};
}

Status run_gather(Op& op) {
  using namespace ops::gather;
  const Tensor& x = op.input(kX);
  const Tensor& indices = op.input(kIndices);
  const AboutAxis about(op.input(kX).shape, op.attributes<Attributes>().axis);
  EF_TRY(check_indices(indices, about.length));
  const Index bytes = about.inner * size_of(x.type);
  const bool panels = x.layout == Layout::kPanels;
  if (about.outer == 1 && indices.type == EF_INT32 && !panels) {
    if (bytes == 4) return look_up_rows<4>(op, x, about.length, indices);
    if (bytes == 12) return look_up_rows<12>(op, x, about.length, indices);
  }
  char* out = op.output().as<char>();
  about.each(op, indices.count(), [&](Index block, Index i, Index at) {
    const Index index = index_at(indices, i, about.length);
    const Index place =
        panels ? (index / kPanelWidth * about.outer + block) * kPanelWidth + index % kPanelWidth
               : block * about.length + index;
    copy_slice(out + at * bytes, x.as<char>() + place * bytes, bytes);
  });
  return {};
}

Status prepare_interpolate(Op& op) {
  using namespace ops::interpolate;
  const Tensor& indices = op.input(kIndices);
  const int axis = op.attributes<Attributes>().axis;
  EF_TRY(require_attributes(axis < op.input(kX).shape.rank));
  EF_TRY(require_type(op.input(kX), EF_FLOAT32));
  EF_TRY(require_type(indices, EF_INT64));
  EF_TRY(require_rank(indices, 2, 2));
  EF_TRY(require_type(op.input(kWeights), EF_FLOAT32));
  EF_TRY(require_shape("the weights", op.input(kWeights), indices.shape));
  Shape shape = op.input(kX).shape;
  shape[axis] = indices.shape[0];
  EF_TRY(op.set_output(EF_FLOAT32, shape));
  const auto count = static_cast<double>(shape.count());
  op.set_work(2 * count * static_cast<double>(indices.shape[1]), 2 * count);
  return {};
}

Status run_interpolate(Op& op) {
  using namespace ops::interpolate;
  const Tensor& indices = op.input(kIndices);
  const AboutAxis about(op.input(kX).shape, op.attributes<Attributes>().axis);
  EF_TRY(check_indices(indices, about.length));
  const Index taps = indices.shape[1];
  const auto blend = op.kernels().blend_rows;
  const Index count = indices.shape[0];
  op.parallel(about.outer * count, [&](Index at, Index end, int /*thread*/) {
    while (at < end) {
      const Index first = at % count;
      const Index rows = lesser(count - first, end - at);
      blend(op.input(kX).as<float>() + at / count * about.length * about.inner, about.length,
            indices.as<int64_t>() + first * taps, op.input(kWeights).as<float>() + first * taps,
            taps, rows, about.inner, op.output().as<float>() + at * about.inner);
      at += rows;
    }
  });
  return {};
}

// The slices of x that the coordinates in the indices name, for gather_nd and scatter_nd.
class Slices {
 public:
  static Status shape_of(const Shape& x, const Tensor& indices, Shape& shape) {
    EF_TRY(require_indices(indices));
    EF_TRY(require_rank(indices, 1));
    const Index depth = indices.shape.last();
    EF_REQUIRE(depth >= 1 && depth <= x.rank, "{} has no coordinates of {} axes", x, depth);
    EF_TRY(append_axes(shape, indices.shape, 0, indices.shape.rank - 1));
    return append_axes(shape, x, static_cast<int>(depth), x.rank);
  }

  Slices(const Shape& x, const Tensor& indices)
      : shape_(x), indices_(indices), depth_(static_cast<int>(indices_.shape.last())) {}

  Status check() const {
    for (int axis = 0; axis < depth_; ++axis)
      EF_TRY(check_indices(indices_, shape_[axis], axis, depth_));
    return {};
  }
  Index count() const { return indices_.count() / depth_; }
  Index elements_each() const { return shape_.product(depth_, shape_.rank); }
  Index place_of(Index slice) const {
    Index place = 0;
    for (int axis = 0; axis < depth_; ++axis) {
      place = place * shape_[axis] + index_at(indices_, slice * depth_ + axis, shape_[axis]);
    }
    return place;
  }

 private:
  const Shape& shape_;
  const Tensor& indices_;
  int depth_;
};

Status prepare_gather_nd(Op& op) {
  using namespace ops::gather_nd;
  Shape shape;
  EF_TRY(Slices::shape_of(op.input(kX).shape, op.input(kIndices), shape));
  EF_TRY(op.set_output(op.input(kX).type, shape));
  op.set_work(0, 2.0 * static_cast<double>(shape.count()));
  return {};
}

Status run_gather_nd(Op& op) {
  using namespace ops::gather_nd;
  const Slices slices(op.input(kX).shape, op.input(kIndices));
  EF_TRY(slices.check());
  const Index bytes = slices.elements_each() * size_of(op.output().type);
  op.parallel(slices.count(), [&](Index begin, Index end, int /*thread*/) {
    for (Index i = begin; i < end; ++i) {
      copy_slice(op.output().as<char>() + i * bytes,
                 op.input(kX).as<char>() + slices.place_of(i) * bytes, bytes);
    }
  });
  return {};
}

Status prepare_scatter_nd(Op& op) {
  using namespace ops::scatter_nd;
  const Tensor& x = op.input(kX);
  Shape shape;
  EF_TRY(Slices::shape_of(op.input(kX).shape, op.input(kIndices), shape));
  EF_TRY(require_type(op.input(kUpdates), x.type));
  EF_TRY(require_shape("the updates", op.input(kUpdates), shape));
  return op.set_output(x.type, x.shape);
}

void combine_into(Reduction reduction, Type type, char* target, const char* update, Index count) {
  const Type wide = wide_type(type);
  with_wide_type(wide, [&](auto zero) {
    using T = decltype(zero);
    constexpr Index kBlock = 64;
    T old[kBlock];
    T given[kBlock];
    for (Index at = 0; at < count; at += kBlock) {
      const Index part = lesser(count - at, kBlock);
      convert(target + at * size_of(type), type, 1, old, wide, part);
      convert(update + at * size_of(type), type, 1, given, wide, part);
      for (Index i = 0; i < part; ++i) old[i] = combine(reduction, old[i], given[i]);
      convert(old, wide, 1, target + at * size_of(type), type, part);
    }
  });
}

Status run_scatter_nd(Op& op) {
  using namespace ops::scatter_nd;
  const Slices slices(op.input(kX).shape, op.input(kIndices));
  EF_TRY(slices.check());
  const Tensor& out = op.output();
  copy_bytes(out.data, op.input(kX).data, out.bytes());
  const Index count = slices.elements_each();
  const Index bytes = count * size_of(out.type);
  const Combine how = op.attributes<Attributes>().combine;
  for (Index i = 0, end = slices.count(); i < end; ++i) {
    char* target = out.as<char>() + slices.place_of(i) * bytes;
    const char* update = op.input(kUpdates).as<char>() + i * bytes;
    const auto combine_by = [&](Reduction reduction) {
      combine_into(reduction, out.type, target, update, count);
    };
    switch (how) {
      case Combine::kReplace:
        copy_slice(target, update, bytes);
        break;
      case Combine::kAdd:
        combine_by(Reduction::kSum);
        break;
      case Combine::kMultiply:
        combine_by(Reduction::kProduct);
        break;
      case Combine::kMinimum:
        combine_by(Reduction::kMinimum);
        break;
      case Combine::kMaximum:
        combine_by(Reduction::kMaximum);
        break;
    }
  }
  return {};
}

}  // namespace

EF_DEFINE_OP(gather, prepare_gather, run_gather, OpDefinition::kLookup);
EF_DEFINE_OP(gather_nd, prepare_gather_nd, run_gather_nd);
EF_DEFINE_OP(scatter_nd, prepare_scatter_nd, run_scatter_nd);
EF_DEFINE_OP(interpolate, prepare_interpolate, run_interpolate);

}  // namespace edgeflow
