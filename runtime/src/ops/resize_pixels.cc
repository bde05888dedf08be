// resize_pixels: a window on a resized image. Only what the window shows is read and computed.
#include "ops/operands.h"
#include "ops/pixel_weights.h"

namespace edgeflow {
namespace {

using namespace ops::resize_pixels;

constexpr Index kLongestEdge = Index{1} << 20;
constexpr Index kLongestResizedEdge = Index{1} << 30;

struct Plan {
  PixelWeights rows;
  PixelWeights columns;
  // Where the image's part of the window starts in the result, in bytes.
  Index offset = 0;
  bool shows_image = false;
  bool shows_fill = false;
  bool rows_first = false;
};

Status require_edges(const char* what, const Shape& shape, Index longest) {
  EF_REQUIRE(lesser(shape[0], shape[1]) >= 1 && greater(shape[0], shape[1]) <= longest,
             "{} is {} pixels wide and {} high, but an edge must have from 1 to {}", what, shape[1],
             shape[0], longest);
  return {};
}

// The most pixels that one tile of filter_columns reads.
Index widest_tile(const PixelFilterBank& bank) {
  Index widest = 0;
  for (Index begin = 0; begin < bank.results; begin += kPixelTileColumns) {
    const Index end = lesser(begin + kPixelTileColumns, bank.results);
    widest = greater(widest, bank.reach(end) - bank.firsts[begin]);
  }
  return widest;
}

Status plan_passes(Op& op, Plan& plan, const ResizedAxis& down, const ResizedAxis& across) {
  const PixelFilter filter = op.attributes<Attributes>().filter;
  EF_TRY(plan.rows.compute(op.heap(), filter, down));
  EF_TRY(plan.columns.compute(op.heap(), filter, across));
  plan.rows_first = down.before - down.after > 2 * greater(across.before - across.after, 0);

  const Index channels = op.output().shape[2];
  const Index result = down.count * across.count * channels;
  const Index between = plan.rows_first ? capped_product(down.count, plan.columns.span(), channels)
                                        : capped_product(plan.rows.span(), across.count, channels);
  const auto sums = [](Index bytes, const PixelWeights& weights) {
    return 2 * static_cast<double>(bytes) * static_cast<double>(weights.bank().taps);
  };
  op.set_work(plan.rows_first ? sums(between, plan.rows) + sums(result, plan.columns)
                              : sums(between, plan.columns) + sums(result, plan.rows),
              static_cast<double>(between) + static_cast<double>(result));
  return op.request_scratch(pixel_scratch_bytes(widest_tile(plan.columns.bank()), channels),
                            between);
}

Status prepare_resize_pixels(Op& op) {
  const Tensor& x = op.input(kX);
  EF_TRY(require_type(x, EF_UINT8));
  EF_TRY(require_rank(x, 3, 3));
  const Index channels = x.shape[2];
  EF_REQUIRE(channels == 1 || channels == 3, "a pixel has 1 or 3 channels, not {}", channels);
  EF_TRY(require_type(op.input(kFill), EF_UINT8));
  EF_TRY(require_shape("the fill", op.input(kFill), {channels}));
  Shape size;
  Shape start;
  Shape extent;
  EF_TRY(read_sizes(op.input(kSize), 2, size));
  EF_TRY(read_sizes(op.input(kStart), 2, start));
  EF_TRY(read_sizes(op.input(kExtent), 2, extent));
  EF_TRY(require_edges("the image", x.shape, kLongestEdge));
  EF_TRY(require_edges("the resized image", size, kLongestResizedEdge));
  EF_TRY(require_sizes(extent));
  EF_TRY(op.set_output(EF_UINT8, {extent[0], extent[1], channels}));

  const auto shown = [&](int axis) {
    const int64_t end = int64_t{start[axis]} + extent[axis];
    const Index first = clamped(start[axis], 0, size[axis]);
    const Index count = (end < size[axis] ? static_cast<Index>(end) : size[axis]) - first;
    return ResizedAxis{x.shape[axis], size[axis], first, count};
  };
  const ResizedAxis down = shown(0);
  const ResizedAxis across = shown(1);
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  plan->shows_image = down.count > 0 && across.count > 0;
  plan->shows_fill = down.count < extent[0] || across.count < extent[1];
  if (!plan->shows_image) return {};
  plan->offset = ((down.first - start[0]) * extent[1] + (across.first - start[1])) * channels;
  return plan_passes(op, *plan, down, across);
}

void fill_with_pixel(const Tensor& y, const Tensor& pixel) {
  auto* const bytes = y.as<uint8_t>();
  copy_bytes(bytes, pixel.as<uint8_t>(), pixel.count());
  for (Index done = pixel.count(); done < y.count(); done *= 2) {
    copy_bytes(bytes + done, bytes, lesser(done, y.count() - done));
  }
}

void change_width(const Op& op, const PixelFilterBank& bank, const PixelRows& rows, Index count) {
  op.parallel(divide_up(count, kPixelTileRows), [&](Index begin, Index end, int thread) {
    const Index top = begin * kPixelTileRows;
    const PixelRows band = {rows.from + top * rows.from_step, rows.from_step,
                            rows.to + top * rows.to_step, rows.to_step};
    op.kernels().filter_columns(bank, band, lesser(end * kPixelTileRows, count) - top,
                                op.output().shape[2], op.scratch<int32_t>(thread));
  });
}

void change_height(const Op& op, const PixelFilterBank& bank, const PixelRows& rows, Index bytes) {
  op.parallel(bank.results, [&](Index begin, Index end, int /*thread*/) {
    op.kernels().filter_rows(bank, rows, begin, end, bytes);
  });
}

Status run_resize_pixels(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const Tensor& x = op.input(kX);
  const Tensor& y = op.output();
  if (plan.shows_fill) fill_with_pixel(y, op.input(kFill));
  if (!plan.shows_image) return {};

  const PixelFilterBank& rows = plan.rows.bank();
  const PixelFilterBank& columns = plan.columns.bank();
  const Index channels = x.shape[2];
  const Index x_step = x.shape[1] * channels;
  const Index corner = plan.rows.origin() * x_step + plan.columns.origin() * channels;
  auto* const between = op.shared_scratch<uint8_t>();
  const Index step = (plan.rows_first ? plan.columns.span() : columns.results) * channels;
  const PixelRows first = {x.as<uint8_t>() + corner, x_step, between, step};
  const PixelRows second = {between, step, y.as<uint8_t>() + plan.offset, y.shape[1] * channels};
  if (plan.rows_first) {
    change_height(op, rows, first, step);
    change_width(op, columns, second, rows.results);
  } else {
    change_width(op, columns, first, plan.rows.span());
    change_height(op, rows, second, step);
  }
  return {};
}

}  // namespace

EF_DEFINE_OP(resize_pixels, prepare_resize_pixels, run_resize_pixels);

}  // namespace edgeflow
