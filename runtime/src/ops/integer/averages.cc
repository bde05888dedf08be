// Means of bytes, over windows and over axes.
#include "kernels/integer/elementwise.h"
#include "ops/integer/attributes.h"
#include "ops/operands.h"
#include "ops/windows.h"

namespace edgeflow {
namespace {

struct Plan {
  Window window;
  bool count_padding;
  // A mean's input is [outer, length, inner].
  Index length;
  Index inner;
  Averaging averaging;
};

template <typename Attributes>
Status read_averaging(const Op& op, const Attributes& attributes, Averaging& averaging) {
  EF_TRY(require_type(op.input(0), EF_UINT8));
  averaging.zero_point = attributes.zero_point;
  averaging.scale = static_cast<float>(attributes.scale);
  return read_range(attributes.output, averaging.range);
}

Status prepare_pool(Op& op) {
  const Shape& images = op.input(0).shape;
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  Window& window = plan->window;
  const auto attributes = op.attributes<ops::integer_average_pool::Attributes>();
  EF_TRY(read_window(attributes, images, window));
  plan->count_padding = attributes.count_padding;
  EF_TRY(read_averaging(op, attributes, plan->averaging));
  EF_TRY(op.set_output(EF_UINT8, {images[0], window.y.count, window.x.count, window.channels}));
  const double taps = static_cast<double>(op.output().count()) *
                      static_cast<double>(window.y.size) * static_cast<double>(window.x.size);
  op.set_work(taps, taps / 4);
  return {};
}

// The taps that a mean divides by.
Index counted_taps(const WindowAxis& axis, Index window, bool count_padding) {
  if (count_padding) return axis.tap_from(window, axis.length + axis.after);
  return axis.end_tap(window) - axis.first_tap(window);
}

Status run_pool(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const WindowAxis& y = plan.window.y;
  const WindowAxis& x = plan.window.x;
  const Index channels = plan.window.channels;
  const auto average = op.kernels().average_bytes;
  each_line(op, y.count, [&](Index image, Index line, Index at) {
    const Index top = y.start(line) + y.first_tap(line) * y.dilation;
    for (Index column = 0; column < x.count; ++column) {
      const Index left = x.start(column) + x.first_tap(column) * x.dilation;
      ByteArea area = {op.input(0).as<uint8_t>(), counted_taps(y, line, false),
                       y.dilation * plan.window.line_size(), counted_taps(x, column, false),
                       x.dilation * channels};
      if (!area.columns) area.rows = 0;
      if (area.rows) area.corner += ((image * y.length + top) * x.length + left) * channels;
      const Index count = capped_product(counted_taps(y, line, plan.count_padding),
                                         counted_taps(x, column, plan.count_padding));
      average(area, plan.averaging, count, channels,
              op.output().as<uint8_t>() + (at * x.count + column) * channels);
    }
  });
  return {};
}

Status prepare_mean(Op& op) {
  Shape shape = op.input(0).shape;
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  const auto attributes = op.attributes<ops::integer_mean::Attributes>();
  const int first = attributes.first;
  const int end = attributes.end;
  EF_TRY(require_attributes(first <= end && end <= shape.rank));
  EF_TRY(read_averaging(op, attributes, plan->averaging));
  plan->length = shape.product(first, end);
  plan->inner = shape.product(end, shape.rank);
  const auto count = static_cast<double>(shape.count());
  op.set_work(count, count / 4);
  for (int axis = first; axis < end; ++axis) shape[axis] = 1;
  return op.set_output(EF_UINT8, shape);
}

Status run_mean(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const auto average = op.kernels().average_bytes;
  op.parallel(op.output().count() / plan.inner, [&](Index begin, Index end, int /*thread*/) {
    for (Index outer = begin; outer < end; ++outer) {
      const uint8_t* from = op.input(0).as<uint8_t>() + outer * plan.length * plan.inner;
      average({from, plan.length > 0, 0, plan.length, plan.inner}, plan.averaging, plan.length,
              plan.inner, op.output().as<uint8_t>() + outer * plan.inner);
    }
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(integer_average_pool, prepare_pool, run_pool);
EF_DEFINE_OP(integer_mean, prepare_mean, run_mean);

}  // namespace edgeflow
