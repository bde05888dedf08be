// integer_depthwise: depthwise convolution of bytes.
#include "kernels/integer/depthwise.h"

#include "ops/integer/attributes.h"
#include "ops/operands.h"
#include "ops/products/staged_windows.h"
#include "ops/windows.h"

namespace edgeflow {
namespace {

using namespace ops::integer_depthwise;

// With these, and scales below 1, every result fits an int32.
constexpr Index kMostTaps = 8192;
constexpr float kLargestBias = 0x1p30F;
// A band is passed once for each vector of channels, so it should stay in the L1 cache; but each
// pass sets up its weights, which a band of very few windows would not repay.
constexpr Index kBandBytes = Index{20} * 1024;
constexpr Index kFewWindows = 48;
// Where memory is scarce, a band has only the lines that hold this many windows.
constexpr Index kFrugalWindows = 16;

struct Plan {
  StagedWindows windows;
  IntegerDepthwise depthwise;
  // Null where the lines must be staged.
  DirectDepthwise direct;
};

void convolve_block(const Op& op, const LineRing& image, const Block& block) {
  const Plan& plan = op.plan<Plan>();
  auto* out = static_cast<uint8_t*>(block.out);
  if (plan.direct) return plan.direct(plan.depthwise, image, block.first, block.lines(), out);
  auto* staged = op.scratch<uint8_t>(block.thread);
  const Staging staging =
      plan.windows.staging(image, block, plan.depthwise.zero_point, Encoding::kUnsigned);
  op.kernels().stage_lines(plan.windows.window, staging, staged);
  op.kernels().depthwise_staged(plan.depthwise, staged, block.lines(), out);
}

void run_lines(const Op& op, const LineRing& image, const LineBand& band) {
  op.plan<Plan>().windows.partition.run_band(
      band, [&](const Block& block) { convolve_block(op, image, block); });
}

Status prepare(Op& op) {
  const Tensor& x = op.input(kX);
  const Tensor& weights = op.input(kWeights);
  EF_TRY(require_type(x, EF_UINT8));
  EF_TRY(require_type(weights, EF_INT8));
  EF_TRY(require_rank(weights, 3, 3));
  EF_REQUIRE(weights.is_constant && weights.shape.product(0, 2) <= kMostTaps,
             "the weights must be constant, with at most {} taps", kMostTaps);
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  IntegerDepthwise& depthwise = plan->depthwise;
  Window window;
  const auto attributes = op.attributes<Attributes>();
  EF_TRY(read_window(attributes, weights.shape[0], weights.shape[1], x.shape, window));
  depthwise.zero_point = attributes.zero_point;
  EF_TRY(read_range(attributes.output, depthwise.range));
  const Index channels = window.channels;
  EF_REQUIRE(weights.shape[2] == channels, "an input of {} does not fit weights of {}", x.shape,
             weights.shape);
  if (op.optional(kZeroPoints)) {
    EF_TRY(require_constant("the zero points", op.input(kZeroPoints), EF_INT8, channels));
  }
  EF_TRY(require_below("the scales", op.input(kScales), channels, 1));
  EF_TRY(require_below("the bias", op.input(kBias), channels, kLargestBias));
  EF_TRY(op.set_output(EF_UINT8, {x.shape[0], window.y.count, window.x.count, channels}));
  if (!op.output().count()) return {};

  const auto count = static_cast<double>(op.output().count());
  op.set_work(2 * count * static_cast<double>(window.taps()), count / 2);
  StagedWindows& windows = plan->windows;
  windows.lay_over(window, x.shape[0], op.output(), channels);
  if (has_large_images(op)) op.offer_lines(windows.window.y, run_lines);
  const Index fitting =
      (kBandBytes / windows.padded.line_size() - window.y.extent()) / window.y.stride;
  const Index lines = op.kernels().saves_memory
                          ? divide_up(kFrugalWindows, window.x.count)
                          : greater(fitting + 1, divide_up(kFewWindows, window.x.count));
  EF_TRY(windows.cut(lines, op.threads()));
  depthwise.window = window;
  depthwise.weights = weights.as<int8_t>();
  depthwise.weight_zero_points = elements_or_null<int8_t>(op, kZeroPoints);
  depthwise.scales = op.input(kScales).as<float>();
  depthwise.bias = op.input(kBias).as<float>();
  plan->direct = op.kernels().direct_depthwise(depthwise);
  if (!plan->direct) depthwise.window = windows.padded;
  // A direct kernel leaves this unused, but an arena that is measured here must do on any device.
  const Index overhang = capped_product(kWindowsAtOnce - 1, window.x.stride, channels);
  return op.request_scratch(windows.staged_size() + overhang + kStagingSlack);
}

Status run(Op& op) {
  const StagedWindows& windows = op.plan<Plan>().windows;
  windows.partition.run(
      op, [&](const Block& block) { convolve_block(op, windows.image(op, block.image), block); });
  return {};
}

}  // namespace

EF_DEFINE_OP(integer_depthwise, prepare, run);

}  // namespace edgeflow
