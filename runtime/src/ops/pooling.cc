// Ops over windows that have no weights: pooling and its gradient, patches and fold.
#include "kernels/pooling.h"

#include <cstring>

#include "ops/operands.h"
#include "ops/strided_copy.h"
#include "ops/windows.h"

namespace edgeflow {
namespace {

struct Plan {
  Window window;
  bool count_padding;
};

Status plan_window(Op& op, const Shape& images, bool averages, Window& window) {
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  Attributes attributes = op.attributes();
  read_window_size(attributes, window);
  EF_TRY(read_window(attributes, images, window));
  *plan = {window, averages && attributes.flag()};
  const double taps = static_cast<double>(capped_product(images[0], window.y.count, window.x.count,
                                                         window.channels)) *
                      static_cast<double>(window.taps());
  op.set_work(taps, taps / 2);
  return attributes.finish();
}

template <bool kAverages>
Status prepare_pool(Op& op) {
  const Tensor& x = op.input(0);
  if (kAverages || (x.type != EF_INT8 && x.type != EF_UINT8)) EF_TRY(require_type(x, EF_FLOAT32));
  Window window;
  EF_TRY(plan_window(op, x.shape, kAverages, window));
  return op.set_output(x.type, {x.shape[0], window.y.count, window.x.count, window.channels});
}

// Calls visit(window, line, image, line of results).
template <typename T, typename Visit>
Status pool_lines(const Op& op, const Visit& visit) {
  const Window& window = op.plan<Plan>().window;
  each_line(op, window.y.count, [&](Index image, Index line, Index at) {
    visit(window, line, op.input(0).as<T>() + image * window.image_size(),
          op.output().as<T>() + at * window.x.count * window.channels);
  });
  return {};
}

Status run_max_pool(Op& op) {
  if (op.input(0).type == EF_FLOAT32) return pool_lines<float>(op, op.kernels().max_pool_line);
  const uint8_t flip = op.input(0).type == EF_INT8 ? 0x80 : 0;
  return pool_lines<uint8_t>(
      op, [&](const Window& window, Index line, const uint8_t* image, uint8_t* out) {
        op.kernels().max_pool_bytes(window, line, image, flip, out);
      });
}

Status run_average_pool(Op& op) {
  return pool_lines<float>(
      op, [&](const Window& window, Index line, const float* image, float* out) {
        op.kernels().average_pool_line(window, line, image, op.plan<Plan>().count_padding, out);
      });
}

Status prepare_max_pool_gradient(Op& op) {
  const Tensor& x = op.input(0);
  EF_TRY(require_all_float32(op));
  Window window;
  EF_TRY(plan_window(op, x.shape, false, window));
  EF_TRY(require_shape("the gradient", op.input(1),
                       {x.shape[0], window.y.count, window.x.count, window.channels}));
  if (window.halves()) op.allow_in_place(0);
  return op.set_output(EF_FLOAT32, x.shape);
}

// Windows may overlap, so an image is one thread's.
Status run_max_pool_gradient(Op& op) {
  const Window& window = op.plan<Plan>().window;
  const WindowAxis& y = window.y;
  each_line(op, 1, [&](Index image, Index /*line*/, Index /*at*/) {
    float* out = op.output().as<float>() + image * window.image_size();
    Index written = 0;
    for (Index line = 0; line < y.count; ++line) {
      const Index first = (image * y.count + line) * window.x.count * window.channels;
      op.kernels().unpool_line(window, line, op.input(0).as<float>() + image * window.image_size(),
                               op.input(1).as<float>() + first, written, out);
    }
    std::memset(out + written * window.line_size(), 0,
                (y.length - written) * window.line_size() * sizeof(float));
  });
  return {};
}

Status prepare_patches(Op& op) {
  const Tensor& x = op.input(0);
  Window window;
  EF_TRY(plan_window(op, x.shape, false, window));
  return op.set_output(
      x.type, {x.shape[0], window.y.count, window.x.count, window.taps(), window.channels});
}

Status run_patches(Op& op) {
  const Window& window = op.plan<Plan>().window;
  const WindowAxis& x = window.x;
  const Index pixel = window.channels * size_of(op.output().type);
  const Index patch = window.taps() * pixel;
  const bool unpadded = x.before == 0 && x.start(x.count - 1) + x.extent() <= x.length;
  // Without padding or gaps, a row of taps is one run of bytes in every window.
  const Index together = unpadded && x.dilation == 1 ? x.size : 1;
  each_line(op, window.y.count, [&](Index image, Index line, Index at) {
    char* out = op.output().as<char>() + at * x.count * patch;
    const Index first_row = window.y.first_tap(line);
    const Index end_row = window.y.end_tap(line);
    if (!unpadded || end_row - first_row < window.y.size) std::memset(out, 0, x.count * patch);
    for (Index row = first_row; row < end_row; ++row) {
      const Index y = image * window.y.length + window.y.start(line) + row * window.y.dilation;
      for (Index tap = 0; tap < x.size; tap += together) {
        const Index shift = tap * x.dilation - x.before;
        const Index first = divide_up(greater(-shift, 0), x.stride);
        const Index end = lesser(divide_up(greater(x.length - shift, 0), x.stride), x.count);
        if (first >= end) continue;
        copy_rows(op.kernels(),
                  op.input(0).as<char>() + (y * x.length + first * x.stride + shift) * pixel,
                  x.stride * pixel, out + first * patch + (row * x.size + tap) * pixel, patch,
                  end - first, together * pixel);
      }
    }
  });
  return {};
}

Status prepare_fold(Op& op) {
  const Tensor& windows = op.input(0);
  EF_TRY(require_type(windows, EF_FLOAT32));
  EF_TRY(require_rank(windows, 5, 5));
  Shape size;
  EF_TRY(read_sizes(op.input(1), 2, size));
  EF_TRY(require_sizes(size));
  EF_TRY(op.set_output(EF_FLOAT32, {windows.shape[0], size[0], size[1], windows.shape[4]}));
  Window window;
  EF_TRY(plan_window(op, op.output().shape, false, window));
  return require_shape(
      "the windows", windows,
      {windows.shape[0], window.y.count, window.x.count, window.taps(), window.channels});
}

Status run_fold(Op& op) {
  const Window& window = op.plan<Plan>().window;
  const Index windows_size = op.input(0).shape.product(1, 5);
  each_line(op, window.y.length, [&](Index image, Index line, Index at) {
    op.kernels().fold_line(window, line, op.input(0).as<float>() + image * windows_size,
                           op.output().as<float>() + at * window.line_size());
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(max_pool, "t", prepare_pool<false>, run_max_pool);
EF_DEFINE_OP(max_pool_gradient, "tt", prepare_max_pool_gradient, run_max_pool_gradient);
EF_DEFINE_OP(average_pool, "t", prepare_pool<true>, run_average_pool);
EF_DEFINE_OP(patches, "t", prepare_patches, run_patches);
EF_DEFINE_OP(fold, "ts", prepare_fold, run_fold);

}  // namespace edgeflow
