// Convolution: depthwise or Winograd by their own kernels, else a product whose rows are windows.
#include "kernels/depthwise.h"
#include "ops/operands.h"
#include "ops/product.h"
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
  // For the product. Its scratch holds the padded images if any, and then the packed weights.
  Index padded_bytes;
  LeftRows left;
  Buffer offsets;
  RightOperand right;
  WinogradPlan winograd;
};

Status plan_rows(Op& op, Plan& plan) {
  const Window padded = with_padding_inside(plan.window);
  const WindowAxis& x = padded.x;
  const WindowAxis& y = padded.y;
  const bool needs_copy = y.length != plan.window.y.length || x.length != plan.window.x.length;
  const Index floats = capped_product(op.input(0).shape[0], padded.image_size());
  plan.padded_bytes = needs_copy ? round_up(capped_product(floats, sizeof(float)), kCacheLine) : 0;

  LeftRows& left = plan.left = {};
  left.row_step = x.stride * padded.channels;
  const bool pointwise = padded.taps() == 1 && x.stride == 1 && y.stride == 1;
  if (!pointwise) {
    left.width = x.count;
    left.height = y.count;
    left.line_step = y.count > 1 ? y.stride * padded.line_size() : 0;
    left.image_step = padded.image_size();
  }
  // The taps of a window's row lie side by side, unless there are gaps or other groups between.
  const Index together = x.dilation == 1 && plan.groups == 1 ? x.size : 1;
  left.segments = padded.taps() / together;
  left.length = together * padded.channels / plan.groups;
  EF_TRY(plan.offsets.reserve(op.heap(), capped_product(left.segments, sizeof(Index))));
  auto* offsets = reinterpret_cast<Index*>(plan.offsets.data());
  for (Index i = 0; i < left.segments; ++i) {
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
  plan->depthwise = plan->groups > 1 && weights.shape[2] == 1 && outputs == plan->groups;
  EF_REQUIRE(!plan->depthwise || weights.layout == Layout::kPlain, "depthwise weights are plain");
  return plan->depthwise ? Status{} : plan_product(op, *plan);
}

void run_depthwise(const Op& op, const Plan& plan) {
  const Window& window = plan.window;
  const Epilogue epilogue = epilogue_of(op, 2, plan.activation);
  const auto kernel = EF_KERNEL(depthwise_line);
  each_line(op, window.y.count, [&](Index image, Index line, Index at) {
    const Index top = clamped(window.y.start(line) + window.y.first_tap(line) * window.y.dilation,
                              0, window.y.length);
    const Index offset = at * window.x.count * window.channels;
    Epilogue own = epilogue;
    if (own.residual) own.residual += offset;
    kernel(window, line,
           op.input(0).as<float>() + (image * window.y.length + top) * window.line_size(),
           op.input(1).as<float>(), own, op.output().as<float>() + offset);
  });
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
  if (plan.depthwise) {
    run_depthwise(op, plan);
  } else if (plan.algorithm == Algorithm::kWinograd) {
    const RightPanels weights =
        plan.right.read(op.input(1), 0, op.shared_scratch<float>(), 0, plan.right.columns);
    plan.winograd.run(op, weights, epilogue_of(op, 2, plan.activation));
  } else {
    run_product(op, plan);
  }
  return {};
}

}  // namespace

EF_DEFINE_OP(convolution, "tw??", prepare, run);

}  // namespace edgeflow
