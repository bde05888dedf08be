// The gradient of a convolution's weights: a product whose depth is the windows of all the images.
//
// That depth is cut by the shapes alone: into pieces for the threads, and those into short chunks,
// which also limit the error. Each chunk is one chain of multiply-adds for each weight.
#include <cstring>

#include "kernels/gemm.h"
#include "kernels/movement.h"
#include "kernels/reduction.h"
#include "ops/loops.h"
#include "ops/operands.h"
#include "ops/windows.h"

namespace edgeflow {
namespace {

using namespace ops::weights_gradient;

constexpr Index kMostPieces = 8;
// A piece must be so deep that adding its result to the others' costs little.
constexpr Index kLeastDepth = 768;
// The pieces' results together are kept to this many floats.
constexpr Index kMostPartialFloats = Index{1} << 18;
// So many rows of the gradient, a strip wide, are packed at a time and stay in the cache. A
// product this shallow reads its residual before it writes, so chunks add up in place.
constexpr Index kChunk = 120;
constexpr Index kWidestStrip = 512;

struct Plan {
  Window window;
  Window padded;
  Index groups;
  bool depthwise;
  Index lines;  // of windows, in all the images
  Index pieces;
  Index strip;
  Index padded_bytes;
};

Status prepare(Op& op) {
  const Tensor& x = op.input(kX);
  const Tensor& gradient = op.input(kGradient);
  EF_TRY(require_all_float32(op));
  EF_TRY(require_rank(gradient, 4, 4));
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  Window& window = plan->window;
  const auto attributes = op.attributes<Attributes>();
  EF_TRY(read_window(attributes, x.shape, window));
  const Index groups = plan->groups = attributes.groups;
  const Index outputs = gradient.shape[3];
  EF_TRY(require_shape("the gradient", gradient,
                       {x.shape[0], window.y.count, window.x.count, outputs}));
  EF_REQUIRE(window.channels % groups == 0 && outputs % groups == 0,
             "{} and {} channels do not make {} groups", window.channels, outputs, groups);
  EF_TRY(
      op.set_output(EF_FLOAT32, {window.y.size, window.x.size, window.channels / groups, outputs}));
  const Index count = op.output().count();
  if (!count) return {};

  const Window& padded = plan->padded = with_padding_inside(window);
  const Index depth = gradient.shape.product(0, 3);
  plan->depthwise = groups > 1 && groups == window.channels && groups == outputs;
  plan->lines = depth ? gradient.shape.product(0, 2) : 0;
  plan->pieces = clamped(lesser(depth / kLeastDepth, kMostPartialFloats / count), 1,
                         clamped(plan->lines, 1, kMostPieces));
  // An odd number would leave one of two or four threads idle.
  while (plan->pieces & (plan->pieces - 1)) --plan->pieces;
  const bool needs_copy = padded.y.length != window.y.length || padded.x.length != window.x.length;
  const Index padded_bytes = capped_product(x.shape[0], padded.image_size(), sizeof(float));
  plan->padded_bytes = needs_copy ? round_up(padded_bytes, kCacheLine) : 0;
  const Index partial_bytes = plan->pieces > 1 ? plan->pieces * op.output().bytes() : 0;
  op.set_work(2 * static_cast<double>(count) * static_cast<double>(depth),
              static_cast<double>(gradient.count()));
  const Index strips = divide_up(op.threads(), plan->pieces * groups);
  plan->strip = lesser(round_up(divide_up(outputs / groups, strips), kColumnGrain), kWidestStrip);
  return op.request_scratch(kChunk * (plan->strip * Index{sizeof(float)} + Index{sizeof(Index)}),
                            lesser(plan->padded_bytes, kMaxBytes + 1) + partial_bytes);
}

struct Piece {
  const Kernels& kernels;
  const Plan& plan;
  const float* images;  // with their padding
  const float* gradient;
  Index outputs;
  Index first_line;
  Index end_line;
  float* out;

  // Where the first window of a line starts.
  Index offset_of(Index line) const {
    const WindowAxis& y = plan.padded.y;
    return (line / y.count * y.length + line % y.count * y.stride) * plan.padded.line_size();
  }
};

// One row of taps.
void sum_depthwise(const Piece& piece, Index tap_row) {
  const Window& window = piece.plan.padded;
  const Index channels = window.channels;
  float* out = piece.out + tap_row * window.x.size * channels;
  std::memset(out, 0, window.x.size * channels * sizeof(float));
  const float* top = piece.images + tap_row * window.y.dilation * window.line_size();
  for (Index line = piece.first_line; line < piece.end_line; ++line) {
    const float* row = top + piece.offset_of(line);
    for (Index tap = 0; tap < window.x.size; ++tap) {
      piece.kernels.add_products(row + tap * window.x.dilation * channels,
                                 window.x.stride * channels,
                                 piece.gradient + line * window.x.count * channels, window.x.count,
                                 channels, out + tap * channels);
    }
  }
}

// As pack_panels, but reading each row through, which is faster from beyond the caches.
void pack_by_rows(const Kernels& kernels, const float* from, Index step, Index depth, Index columns,
                  float* panels) {
  const Index whole = columns / kPanelWidth;
  for (Index row = 0; row < depth && whole; ++row) {
    kernels.copy_words(from + row * step, kPanelWidth, panels + row * kPanelWidth,
                       depth * kPanelWidth, whole, kPanelWidth);
  }
  const Index done = whole * kPanelWidth;
  kernels.pack_panels(from + done, step, 1, depth, columns - done, panels + done * depth);
}

// Some rows of one strip of one group's weights. The windows are read where they lie.
void multiply_strip(const Piece& piece, Index group, Index strip, Index first_row, Index end_row,
                    float* scratch) {
  const Window& window = piece.plan.padded;
  const Index inputs = window.channels / piece.plan.groups;
  const Index outputs = piece.outputs / piece.plan.groups;
  const Index column = group * outputs + strip * piece.plan.strip;
  const Index columns = lesser(piece.plan.strip, (group + 1) * outputs - column);
  auto* offsets = reinterpret_cast<Index*>(scratch + kChunk * piece.plan.strip);

  MatrixProduct product;
  LeftRows& left = product.left;
  left.data = piece.images + group * inputs;
  left.row_step = 1;
  left.line_step = window.x.dilation * window.channels;
  const bool adjacent = left.line_step == inputs;
  left.width = adjacent ? window.x.size * inputs : inputs;
  left.height = adjacent ? 1 : window.x.size;
  left.image_step = window.y.dilation * window.line_size();
  left.offsets = offsets;
  left.depth_step = window.x.stride * window.channels;
  product.out = piece.out + column;
  product.out_step = piece.outputs;

  const Index width = window.x.count;
  const Index lines_at_once = greater(kChunk / width, 1);
  for (Index line = piece.first_line; line < piece.end_line; line += lines_at_once) {
    left.runs = lesser(lines_at_once, piece.end_line - line);
    for (Index start = 0; start < width; start += kChunk) {
      left.length = lesser(kChunk, width - start);
      for (Index i = 0; i < left.runs; ++i) {
        offsets[i] = piece.offset_of(line + i) + start * left.depth_step;
      }
      const Index depth = left.runs * left.length;
      const float* rows = piece.gradient + (line * width + start) * piece.outputs + column;
      product.right = plain_matrix(rows, piece.outputs);
      if (piece.outputs > kColumnGrain || columns % kPanelWidth) {
        pack_by_rows(piece.kernels, rows, piece.outputs, depth, columns, scratch);
        product.right = packed_panels(scratch, depth);
      }
      piece.kernels.multiply(product, first_row, end_row, 0, columns);
      product.epilogue.residual = product.out;
    }
  }
}

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const Tensor& result = op.output();
  if (!plan.lines) {
    std::memset(result.data, 0, result.bytes());
    return {};
  }
  const float* images = op.input(kX).as<float>();
  if (plan.padded_bytes) {
    copy_with_padding(op, plan.window, 0, op.shared_scratch<float>());
    images = op.shared_scratch<float>();
  }
  float* partial = plan.pieces > 1
                       ? reinterpret_cast<float*>(op.shared_scratch<char>() + plan.padded_bytes)
                       : result.as<float>();
  const Index count = result.count();
  const Index rows = result.shape.product(0, 3);
  const Index strips = divide_up(result.shape[3] / plan.groups, plan.strip);
  const Index blocks = plan.pieces * plan.groups * strips;
  const Index band = round_up(divide_up(rows, divide_up(op.threads(), blocks)), kRowGrain);
  const Index bands = divide_up(rows, band);
  const Index tasks = plan.depthwise ? plan.window.y.size : plan.groups * strips * bands;
  op.parallel(plan.pieces * tasks, [&](Index begin, Index end, int thread) {
    for (Index i = begin; i < end; ++i) {
      const Index number = i / tasks;
      const Index task = i % tasks;
      const auto line_at = [&](Index n) {
        return static_cast<Index>(int64_t{plan.lines} * n / plan.pieces);
      };
      const Piece piece = {op.kernels(),
                           plan,
                           images,
                           op.input(kGradient).as<float>(),
                           result.shape[3],
                           line_at(number),
                           line_at(number + 1),
                           partial + number * count};
      if (plan.depthwise) {
        sum_depthwise(piece, task);
        continue;
      }
      const Index first_row = task % bands * band;
      multiply_strip(piece, task / bands / strips, task / bands % strips, first_row,
                     lesser(first_row + band, rows), op.scratch<float>(thread));
    }
  });
  if (plan.pieces == 1) return {};
  parallel_elements(op, count, [&](Index begin, Index end, int /*thread*/) {
    op.kernels().reduce_columns(Reduction::kSum, partial + begin, plan.pieces, count, end - begin,
                                result.as<float>() + begin);
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(weights_gradient, prepare, run);

}  // namespace edgeflow
