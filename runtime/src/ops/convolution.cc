// Convolution: depthwise or Winograd by their own kernels, else a product whose rows are windows.
#include "kernels/depthwise.h"
#include "ops/operands.h"
#include "ops/product.h"
#include "ops/products/partition.h"
#include "ops/windows.h"
#include "ops/winograd.h"

namespace edgeflow {
namespace {

enum class Algorithm : uint8_t { kDirect, kWinograd };

struct Plan {
  Window window;
  Index groups;
  Algorithm algorithm;
  Activation activation;
  bool depthwise;
  // If not 0, the product goes this many lines at a time, and each thread pads them for itself.
  Index piece_lines;
  // Else its shared scratch holds the padded images if any, and then the packed weights.
  Index padded_bytes;
  LeftRows left;
  Buffer offsets;
  RightOperand right;
  WinogradPlan winograd;
};

// Bands of lines pass all the weights again and again, and need enough lines to share out.
constexpr Index kMostWeightsForLines = Index{32} * 1024;
constexpr Index kFewestLines = 8;
constexpr Index kPieceFloats = Index{8} * 1024;

bool is_pointwise(const Window& window) {
  const auto one_to_one = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.count == axis.length;
  };
  return one_to_one(window.y) && one_to_one(window.x);
}

Epilogue epilogue_at(const Op& op, Index image, Index line) {
  const Shape& shape = op.output().shape;
  Epilogue epilogue = epilogue_of(op, 2, op.plan<Plan>().activation);
  if (epilogue.residual) epilogue.residual += (image * shape[1] + line) * shape[2] * shape[3];
  return epilogue;
}

void run_depthwise_lines(const Op& op, const LineRing& image, const LineBand& band) {
  op.kernels().depthwise_lines(op.plan<Plan>().window, image, band.first, band.end,
                               op.input(1).as<float>(), epilogue_at(op, band.image, band.first),
                               static_cast<float*>(band.out));
}

void run_product_lines(const Op& op, const LineRing& image, const LineBand& band) {
  const Plan& plan = op.plan<Plan>();
  const Window& window = plan.window;
  const Index outputs = plan.right.columns;
  MatrixProduct product = {plan.left,
                           plan.right.read(op, op.input(1), 0, nullptr, 0, 0),
                           static_cast<float*>(band.out),
                           outputs,
                           {}};
  product.right.cold = false;
  product.left.height = kMaxBytes;
  for (Index line = band.first, end = 0; line < band.end; line = end) {
    if (plan.piece_lines) {
      end = lesser(line + plan.piece_lines, band.end);
      product.left.data = op.scratch<float>(band.thread);
      pad_lines(window, sizeof(float), image, line, end, 0, op.scratch<float>(band.thread));
    } else {
      end = band.end;
      product.left.data =
          static_cast<const float*>(image.data) + image.slot(line) * window.line_size();
    }
    const Index rows = (end - line) * window.x.count;
    product.epilogue = epilogue_at(op, band.image, line);
    op.kernels().multiply(product, 0, rows, 0, outputs);
    product.out += rows * outputs;
  }
}

Status plan_lines(Op& op, Plan& plan) {
  op.offer_lines(plan.window.y, run_product_lines);
  if (is_pointwise(plan.window)) return {};
  const WindowAxis& y = plan.window.y;
  const Index line_size = with_padding_inside(plan.window).line_size();
  plan.piece_lines = clamped(kPieceFloats / line_size / y.stride, 2, y.count);
  const Index lines = (plan.piece_lines - 1) * y.stride + y.extent();
  return op.request_scratch(capped_product(lines, line_size, sizeof(float)));
}

Status plan_rows(Op& op, Plan& plan) {
  const Window padded = with_padding_inside(plan.window);
  const WindowAxis& x = padded.x;
  const WindowAxis& y = padded.y;
  const bool needs_copy = y.length != plan.window.y.length || x.length != plan.window.x.length;
  const Index floats = capped_product(op.input(0).shape[0], padded.image_size());
  plan.padded_bytes = needs_copy ? round_up(capped_product(floats, sizeof(float)), kCacheLine) : 0;

  LeftRows& left = plan.left = {};
  left.row_step = x.stride * padded.channels;
  if (!is_pointwise(plan.window)) {
    left.width = x.count;
    left.height = y.count;
    left.line_step = y.count > 1 ? y.stride * padded.line_size() : 0;
    left.image_step = padded.image_size();
  }
  // The taps of a window's row lie side by side, unless there are gaps or other groups between.
  const Index together = x.dilation == 1 && plan.groups == 1 ? x.size : 1;
  left.runs = padded.taps() / together;
  left.length = together * padded.channels / plan.groups;
  EF_TRY(plan.offsets.reserve(op.heap(), capped_product(left.runs, sizeof(Index))));
  auto* offsets = reinterpret_cast<Index*>(plan.offsets.data());
  for (Index i = 0; i < left.runs; ++i) {
    const Index tap = i * together;
    offsets[i] = tap / x.size * y.dilation * padded.line_size() +
                 tap % x.size * x.dilation * padded.channels;
  }
  left.offsets = offsets;
  return {};
}

Status plan_product(Op& op, Plan& plan) {
  const Tensor& weights = op.input(1);
  const Index outputs = weights.shape[3];
  plan.right = {weights.shape.product(0, 3), outputs / plan.groups, outputs, 1};
  EF_REQUIRE(
      weights.layout == Layout::kPlain || plan.groups == 1 || plan.right.columns % kPanelWidth == 0,
      "its groups are not whole panels");
  EF_TRY(plan.right.plan(weights, op.output().shape.product(0, 3)));
  const Index packed_bytes = plan.right.scratch_bytes();
  if (plan.algorithm == Algorithm::kWinograd) {
    EF_REQUIRE(plan.groups == 1, "Winograd has no groups");
    return plan.winograd.plan(op, plan.window, packed_bytes);
  }
  EF_TRY(plan_rows(op, plan));
  if (plan.groups == 1 && !packed_bytes && weights.count() <= kMostWeightsForLines &&
      plan.window.y.count >= kFewestLines && op.input(0).count()) {
    return plan_lines(op, plan);
  }
  return op.request_scratch(0, packed_bytes > kMaxBytes - plan.padded_bytes
                                   ? kMaxBytes + 1
                                   : plan.padded_bytes + packed_bytes);
}

Status prepare(Op& op) {
  const Tensor& x = op.input(0);
  const Tensor& weights = op.input(1);
  EF_TRY(require_all_float32(op));
  EF_TRY(require_rank(weights, 4, 4));
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  Window& window = plan->window;
  window.y.size = weights.shape[0];
  window.x.size = weights.shape[1];
  Attributes attributes = op.attributes();
  EF_TRY(read_window(attributes, x.shape, window));
  plan->groups = attributes.integer(1);
  plan->algorithm = attributes.choice(Algorithm::kWinograd);
  plan->activation = read_activation(attributes);
  EF_TRY(attributes.finish());
  const Index outputs = weights.shape[3];
  EF_REQUIRE(window.channels == capped_product(weights.shape[2], plan->groups) &&
                 outputs % plan->groups == 0,
             "an input of {} does not fit weights of {} in {} groups", x.shape, weights.shape,
             plan->groups);
  const Shape shape = {x.shape[0], window.y.count, window.x.count, outputs};
  EF_TRY(op.set_output(EF_FLOAT32, shape));
  EF_TRY(check_epilogue(op, 2, shape));
  if (!shape.count()) return {};

  const auto count = static_cast<double>(shape.count());
  op.set_work(2 * count * static_cast<double>(weights.shape.product(0, 3)),
              count + static_cast<double>(weights.count()));
  plan->piece_lines = 0;
  plan->depthwise = plan->groups > 1 && weights.shape[2] == 1 && outputs == plan->groups;
  if (!plan->depthwise) return plan_product(op, *plan);
  EF_REQUIRE(weights.layout == Layout::kPlain, "depthwise weights are plain");
  op.offer_lines(window.y, run_depthwise_lines);
  return {};
}

void run_product(const Op& op, const Plan& plan) {
  const float* images = op.input(0).as<float>();
  if (plan.padded_bytes) {
    copy_with_padding(op, plan.window, 0, op.shared_scratch<float>());
    images = op.shared_scratch<float>();
  }
  auto* packed = reinterpret_cast<float*>(op.shared_scratch<char>() + plan.padded_bytes);
  for (Index group = 0; group < plan.groups; ++group) {
    const Index column = group * plan.right.columns;
    MatrixProduct product = {plan.left,
                             {},
                             op.output().as<float>() + column,
                             op.output().shape[3],
                             epilogue_of(op, 2, plan.activation)};
    product.left.data = images + group * op.input(1).shape[2];
    if (product.epilogue.bias) product.epilogue.bias += column;
    if (product.epilogue.residual) product.epilogue.residual += column;
    multiply_in_parallel(op, product, op.output().shape.product(0, 3), plan.right, op.input(1),
                         column, packed);
  }
}

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  if (plan.depthwise || plan.piece_lines) {
    run_offered_lines(op);
  } else if (plan.algorithm == Algorithm::kWinograd) {
    const RightPanels weights =
        plan.right.read(op, op.input(1), 0, op.shared_scratch<float>(), 0, plan.right.columns);
    plan.winograd.run(op, weights, epilogue_of(op, 2, plan.activation));
  } else {
    run_product(op, plan);
  }
  return {};
}

}  // namespace

EF_DEFINE_OP(convolution, "tw??", prepare, run);

}  // namespace edgeflow
