// Ops that put their operands into a larger tensor.
#include "ops/operands.h"
#include "ops/strided_copy.h"

namespace edgeflow {
namespace {

Status prepare_concatenate(Op& op) {
  const Tensor& first = op.input(0);
  const int axis = op.attributes<ops::concatenate::Attributes>().axis;
  EF_TRY(require_attributes(axis < first.shape.rank));
  Index length = 0;
  for (Index i = 0; i < op.input_count(); ++i) {
    const Tensor& part = op.input(i);
    EF_TRY(require_type(part, first.type));
    Shape expected = first.shape;
    expected[axis] = part.shape[axis];
    EF_REQUIRE(part.shape == expected, "{} and {} cannot be joined along axis {}", first.shape,
               part.shape, axis);
    length = part.shape[axis] > kMaxBytes - length ? kMaxBytes + 1 : length + part.shape[axis];
  }
  Shape shape = first.shape;
  shape[axis] = length;
  EF_TRY(op.set_output(first.type, shape));
  op.set_work(0, static_cast<double>(shape.count()));
  return {};
}

Status run_concatenate(Op& op) {
  const Tensor& out = op.output();
  const int axis = op.attributes<ops::concatenate::Attributes>().axis;
  const Index unit = out.shape.product(axis + 1, out.shape.rank) * size_of(out.type);
  const Index row_bytes = out.shape[axis] * unit;
  // A band of rows takes all its parts while it is in the cache.
  const Index band = greater(Index{16384} / row_bytes, 1);
  op.parallel(out.shape.product(0, axis), [&](Index begin, Index end, int /*thread*/) {
    for (Index row = begin; row < end; row += band) {
      char* to = out.as<char>() + row * row_bytes;
      for (Index i = 0; i < op.input_count(); ++i) {
        const Index bytes = op.input(i).shape[axis] * unit;
        if (bytes)
          copy_rows(op.kernels(), op.input(i).as<char>() + row * bytes, bytes, to, row_bytes,
                    lesser(band, end - row), bytes);
        to += bytes;
      }
    }
  });
  return {};
}

struct PadPlan {
  PadMode mode;
  Shape before;
};

Status prepare_pad(Op& op) {
  using namespace ops::pad;
  const Tensor& x = op.input(kX);
  PadPlan* padding = nullptr;
  EF_TRY(op.make_plan(padding));
  padding->mode = op.attributes<Attributes>().mode;
  Shape after;
  EF_TRY(read_sizes(op.input(kBefore), x.shape.rank, padding->before));
  EF_TRY(read_sizes(op.input(kAfter), x.shape.rank, after));
  EF_TRY(require_sizes(padding->before));
  EF_TRY(require_sizes(after));
  EF_TRY(require_scalar(op.input(kValue), x.type));
  Shape shape = x.shape;
  for (int axis = 0; axis < shape.rank; ++axis) {
    const int64_t size = int64_t{shape[axis]} + padding->before[axis] + after[axis];
    EF_REQUIRE(padding->mode == PadMode::kConstant || shape[axis] || !size,
               "an empty axis has no edge");
    shape[axis] = size > kMaxBytes ? kMaxBytes + 1 : static_cast<Index>(size);
  }
  EF_TRY(op.set_output(x.type, shape));
  if (shape == x.shape) op.make_view();
  op.set_work(0, static_cast<double>(shape.count()));
  return {};
}

// The element of an axis of `size` that the padding repeats at `place`.
Index source_of(PadMode mode, Index place, Index size) {
  if (mode == PadMode::kEdge || size == 1) return clamped(place, 0, size - 1);
  const Index period = mode == PadMode::kWrap      ? size
                       : mode == PadMode::kReflect ? 2 * size - 2
                                                   : 2 * size;
  const Index phase = (place % period + period) % period;
  return phase < size ? phase : period - phase - (mode == PadMode::kSymmetric);
}

// Copies the operand to its place, then grows it along one axis after another, from the last.
Status run_pad(Op& op) {
  using namespace ops::pad;
  const PadPlan& padding = op.plan<PadPlan>();
  const Tensor& x = op.input(kX);
  const Tensor& out = op.output();
  const Index size = size_of(x.type);
  Index steps[kMaxRank];
  plain_steps(out.shape, steps);
  const auto copy = [&](const Shape& shape, const void* from, const Index* from_steps, Index to) {
    if (!shape.count()) return;
    StridedCopy strided;
    strided.plan(shape, size, from_steps, steps);
    strided.run(op, from, out.as<char>() + to * size);
  };

  Shape filled = x.shape;
  Index corner = 0;
  for (int axis = 0; axis < filled.rank; ++axis) corner += padding.before[axis] * steps[axis];
  copy(filled, x.data, nullptr, corner);
  for (int axis = filled.rank - 1; axis >= 0; --axis) {
    const Index length = filled[axis];
    const Index before = padding.before[axis];
    const Index after = out.shape[axis] - before - length;
    if (padding.mode == PadMode::kConstant) {
      const Index still[kMaxRank] = {};
      filled[axis] = before;
      copy(filled, op.input(kValue).data, still, corner - before * steps[axis]);
      filled[axis] = after;
      copy(filled, op.input(kValue).data, still, corner + length * steps[axis]);
    } else {
      filled[axis] = 1;
      for (Index i = 0; i < before + after; ++i) {
        const Index place = i < before ? i - before : length + i - before;
        const Index source = corner + source_of(padding.mode, place, length) * steps[axis];
        copy(filled, out.as<char>() + source * size, steps, corner + place * steps[axis]);
      }
    }
    filled[axis] = out.shape[axis];
    corner -= before * steps[axis];
  }
  return {};
}

}  // namespace

EF_DEFINE_OP(concatenate, prepare_concatenate, run_concatenate);
EF_DEFINE_OP(pad, prepare_pad, run_pad);

}  // namespace edgeflow
