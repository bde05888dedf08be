// Ops that make shapes, or read their operand in another order.
#include "ops/operands.h"
#include "ops/strided_copy.h"

namespace edgeflow {
namespace {

Status prepare_shape_of(Op& op) { return op.set_output(EF_INT64, {op.input(0).shape.rank}); }

Status run_shape_of(Op& op) {
  const Shape& shape = op.input(0).shape;
  for (int axis = 0; axis < shape.rank; ++axis) op.output().as<int64_t>()[axis] = shape[axis];
  return {};
}

Status prepare_iota(Op& op) {
  using namespace ops::iota;
  Index count = 0;
  EF_TRY(read_size(op.input(kCount), count));
  EF_TRY(require_sizes({count}));
  return op.set_output(EF_INT64, {count});
}

Status run_iota(Op& op) {
  for (Index i = 0; i < op.output().shape[0]; ++i) op.output().as<int64_t>()[i] = i;
  return {};
}

Status prepare_reshape(Op& op) {
  using namespace ops::reshape;
  const Tensor& x = op.input(kX);
  Shape asked;
  EF_TRY(read_sizes(op.input(kShape), -1, asked));
  Shape shape = asked;
  Index known = 1;
  int open_axis = -1;
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (shape[axis] == -1 && open_axis < 0) {
      open_axis = axis;
    } else {
      EF_TRY(require_sizes({shape[axis]}));
      known = capped_product(known, shape[axis]);
    }
  }
  const bool fills = open_axis < 0 ? known == x.count() : known > 0 && x.count() % known == 0;
  EF_REQUIRE(fills, "{} cannot become {}", x.shape, asked);
  if (open_axis >= 0) shape[open_axis] = x.count() / known;
  op.make_view();
  return op.set_output(x.type, shape);
}

struct Reading {
  StridedCopy copy;
  Index offset;  // in bytes
};

// The result is operand 0, from element `offset` on, with these steps.
Status plan_reading(Op& op, const Shape& shape, const Index* steps, Index offset) {
  const Type type = op.input(0).type;
  EF_TRY(op.set_output(type, shape));
  if (!shape.count()) return {};
  Reading* reading = nullptr;
  EF_TRY(op.make_plan(reading));
  reading->copy.plan(shape, size_of(type), steps, nullptr);
  reading->offset = offset * size_of(type);
  if (reading->copy.reads_one_run()) op.make_view(reading->offset);
  op.set_work(0, static_cast<double>(shape.count()));
  return {};
}

Status run_reading(Op& op) {
  const Reading& reading = op.plan<Reading>();
  reading.copy.run(op, op.input(0).as<char>() + reading.offset, op.output().data);
  return {};
}

Status prepare_transpose(Op& op) {
  using namespace ops::transpose;
  const Shape& from = op.input(kX).shape;
  const Span<int32_t> axes = op.attributes<Attributes>().axes;
  EF_TRY(require_attributes(axes.size == from.rank));
  Shape shape;
  Index steps[kMaxRank];
  unsigned seen = 0;
  for (int i = 0; i < from.rank; ++i) {
    const int axis = axes[i];
    EF_TRY(require_attributes(axis < from.rank));
    EF_REQUIRE(!((seen >> axis) & 1), "the axis {} comes twice", axis);
    seen |= 1U << axis;
    shape.append(from[axis]);
    steps[i] = from.product(axis + 1, from.rank);
  }
  return plan_reading(op, shape, steps, 0);
}

Status prepare_broadcast(Op& op) {
  using namespace ops::broadcast;
  Shape shape;
  EF_TRY(read_sizes(op.input(kShape), -1, shape));
  EF_TRY(require_sizes(shape));
  EF_TRY(broadcast_with(shape, op.input(kX).shape));
  Index steps[kMaxRank];
  broadcast_steps(op.input(kX).shape, shape, steps);
  return plan_reading(op, shape, steps, 0);
}

Status prepare_strided_slice(Op& op) {
  using namespace ops::strided_slice;
  const Shape& from = op.input(kX).shape;
  Shape starts;
  Shape ends;
  Shape strides;
  EF_TRY(read_sizes(op.input(kStarts), from.rank, starts));
  EF_TRY(read_sizes(op.input(kEnds), from.rank, ends));
  EF_TRY(read_sizes(op.input(kSteps), from.rank, strides));
  Shape shape;
  Index steps[kMaxRank];
  plain_steps(from, steps);
  Index offset = 0;
  for (int axis = 0; axis < from.rank; ++axis) {
    const Index stride = strides[axis];
    EF_REQUIRE(stride != 0, "a step is 0");
    const Index back = stride < 0;
    const auto place = [&](Index bound) {
      return clamped(bound < 0 ? bound + from[axis] : bound, -back, from[axis] - back);
    };
    const Index start = place(starts[axis]);
    const Index span = back ? start - place(ends[axis]) : place(ends[axis]) - start;
    const Index count = span > 0 ? (span - 1) / (back ? -stride : stride) + 1 : 0;
    shape.append(count);
    offset += count ? start * steps[axis] : 0;
    steps[axis] *= count > 1 ? stride : 0;
  }
  return plan_reading(op, shape, steps, offset);
}

}  // namespace

EF_DEFINE_OP(shape_of, prepare_shape_of, run_shape_of, OpDefinition::kShapeOnly);
EF_DEFINE_OP(iota, prepare_iota, run_iota);
EF_DEFINE_OP(reshape, prepare_reshape, nullptr);
EF_DEFINE_OP(transpose, prepare_transpose, run_reading);
EF_DEFINE_OP(broadcast, prepare_broadcast, run_reading);
EF_DEFINE_OP(strided_slice, prepare_strided_slice, run_reading);

}  // namespace edgeflow
