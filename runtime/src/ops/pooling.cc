// Ops over windows that have no weights: pooling and its gradient, patches and fold.
#include "kernels/pooling.h"

#include <cstring>

#include "ops/operands.h"
#include "ops/strided_copy.h"
#include "ops/windows.h"

namespace edgeflow {
namespace {

// The plan of each of these ops is its Window.
template <typename Attributes>
Status plan_window(Op& op, const Shape& images, Window& window) {
  EF_TRY(read_window(op.attributes<Attributes>(), images, window));
  Window* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  *plan = window;
  const double taps = static_cast<double>(capped_product(images[0], window.y.count, window.x.count,
                                                         window.channels)) *
                      static_cast<double>(window.taps());
  op.set_work(taps, taps / 2);
  return {};
}

template <typename Attributes>
Status plan_pool(Op& op) {
  const Tensor& x = op.input(0);
  Window window;
  EF_TRY(plan_window<Attributes>(op, x.shape, window));
  return op.set_output(x.type, {x.shape[0], window.y.count, window.x.count, window.channels});
}

// The windows do not overlap, so the ring's lines are in order, and are an image of their own.
void run_max_pool_lines(const Op& op, const LineRing& image, const LineBand& band) {
  Window window = op.plan<Window>();
  window.y.before += image.first;
  window.y.length -= image.first;
  const Type type = op.input(0).type;
  auto* out = static_cast<uint8_t*>(band.out);
  for (Index line = band.first; line < band.end; ++line) {
    if (type == EF_FLOAT32) {
      op.kernels().max_pool_line(window, line, static_cast<const float*>(image.data),
                                 reinterpret_cast<float*>(out));
    } else {
      op.kernels().max_pool_bytes(window, line, static_cast<const uint8_t*>(image.data),
                                  type == EF_INT8 ? 0x80 : 0, out);
    }
    out += window.x.count * window.channels * size_of(type);
  }
}

Status prepare_max_pool(Op& op) {
  const Tensor& x = op.input(0);
  if (x.type != EF_INT8 && x.type != EF_UINT8) EF_TRY(require_type(x, EF_FLOAT32));
  EF_TRY(plan_pool<ops::max_pool::Attributes>(op));
  const WindowAxis& y = op.plan<Window>().y;
  if (op.kernels().saves_memory && y.extent() <= y.stride && x.count() && op.output().count()) {
    op.offer_lines(y, run_max_pool_lines);
  }
  return {};
}

Status prepare_average_pool(Op& op) {
  EF_TRY(require_all_float32(op));
  return plan_pool<ops::average_pool::Attributes>(op);
}

// Calls visit(window, line, image, line of results).
template <typename T, typename Visit>
Status pool_lines(const Op& op, const Visit& visit) {
  const Window& window = op.plan<Window>();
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
  const bool count_padding = op.attributes<ops::average_pool::Attributes>().count_padding;
  return pool_lines<float>(
      op, [&](const Window& window, Index line, const float* image, float* out) {
        op.kernels().average_pool_line(window, line, image, count_padding, out);
      });
}

Status prepare_max_pool_gradient(Op& op) {
  using namespace ops::max_pool_gradient;
  const Tensor& x = op.input(kX);
  EF_TRY(require_all_float32(op));
  Window window;
  EF_TRY(plan_window<Attributes>(op, x.shape, window));
  EF_TRY(require_shape("the gradient", op.input(kGradient),
                       {x.shape[0], window.y.count, window.x.count, window.channels}));
  if (!window.halves()) op.forbid_in_place(kX);
  return op.set_output(EF_FLOAT32, x.shape);
}

// Windows may overlap, so an image is one thread's.
Status run_max_pool_gradient(Op& op) {
  using namespace ops::max_pool_gradient;
  const Window& window = op.plan<Window>();
  const WindowAxis& y = window.y;
  each_line(op, 1, [&](Index image, Index /*line*/, Index /*at*/) {
    float* out = op.output().as<float>() + image * window.image_size();
    Index written = 0;
    for (Index line = 0; line < y.count; ++line) {
      const Index first = (image * y.count + line) * window.x.count * window.channels;
      op.kernels().unpool_line(window, line, op.input(kX).as<float>() + image * window.image_size(),
                               op.input(kGradient).as<float>() + first, written, out);
    }
    std::memset(out + written * window.line_size(), 0,
                (y.length - written) * window.line_size() * sizeof(float));
  });
  return {};
}

Status prepare_patches(Op& op) {
  using namespace ops::patches;
  const Tensor& x = op.input(kX);
  Window window;
  EF_TRY(plan_window<Attributes>(op, x.shape, window));
  return op.set_output(
      x.type, {x.shape[0], window.y.count, window.x.count, window.taps(), window.channels});
}

Status run_patches(Op& op) {
  using namespace ops::patches;
  const Window& window = op.plan<Window>();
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
                  op.input(kX).as<char>() + (y * x.length + first * x.stride + shift) * pixel,
                  x.stride * pixel, out + first * patch + (row * x.size + tap) * pixel, patch,
                  end - first, together * pixel);
      }
    }
  });
  return {};
}

Status prepare_fold(Op& op) {
  using namespace ops::fold;
  const Tensor& windows = op.input(kWindows);
  EF_TRY(require_type(windows, EF_FLOAT32));
  EF_TRY(require_rank(windows, 5, 5));
  Shape size;
  EF_TRY(read_sizes(op.input(kImageSize), 2, size));
  EF_TRY(require_sizes(size));
  EF_TRY(op.set_output(EF_FLOAT32, {windows.shape[0], size[0], size[1], windows.shape[4]}));
  Window window;
  EF_TRY(plan_window<Attributes>(op, op.output().shape, window));
  return require_shape(
      "the windows", windows,
      {windows.shape[0], window.y.count, window.x.count, window.taps(), window.channels});
}

Status run_fold(Op& op) {
  using namespace ops::fold;
  const Window& window = op.plan<Window>();
  const Index windows_size = op.input(kWindows).shape.product(1, 5);
  each_line(op, window.y.length, [&](Index image, Index line, Index at) {
    op.kernels().fold_line(window, line, op.input(kWindows).as<float>() + image * windows_size,
                           op.output().as<float>() + at * window.line_size());
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(max_pool, prepare_max_pool, run_max_pool);
EF_DEFINE_OP(max_pool_gradient, prepare_max_pool_gradient, run_max_pool_gradient);
EF_DEFINE_OP(average_pool, prepare_average_pool, run_average_pool);
EF_DEFINE_OP(patches, prepare_patches, run_patches);
EF_DEFINE_OP(fold, prepare_fold, run_fold);

}  // namespace edgeflow
