#include "kernels/integer/depthwise.h"

#include "ops/integer/attributes.h"
#include "ops/integer/bands.h"
#include "ops/operands.h"
#include "ops/windows.h"

namespace edgeflow {
namespace {

enum Operand : uint8_t { kInput, kWeights, kWeightZeroPoints, kScales, kBias };

// With these, and scales below 1, every result fits an int32.
constexpr Index kMostTaps = 8192;
constexpr float kLargestBias = 0x1p30F;
// A band is passed once for each vector of channels, so it should stay in the L1 cache; but each
// pass sets up its weights, which a band of very few windows would not repay.
constexpr Index kBandBytes = EF_SMALL_MEMORY ? 4 * 1024 : 20 * 1024;
constexpr Index kFewWindows = 48;

struct Plan {
  Bands bands;
  IntegerDepthwise depthwise;
  DirectDepthwise direct;
};

Status prepare(Op& op) {
  const Tensor& x = op.input(kInput);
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
  window.y.size = weights.shape[0];
  window.x.size = weights.shape[1];
  Attributes attributes = op.attributes();
  EF_TRY(read_window(attributes, x.shape, window));
  depthwise.zero_point = read_byte(attributes);
  depthwise.range = read_range(attributes);
  EF_TRY(attributes.finish());
  const Index channels = window.channels;
  EF_REQUIRE(weights.shape[2] == channels, "an input of {} does not fit weights of {}", x.shape,
             weights.shape);
  if (op.optional(kWeightZeroPoints)) {
    EF_TRY(require_constant("the zero points", op.input(kWeightZeroPoints), EF_INT8, channels));
  }
  EF_TRY(require_below("the scales", op.input(kScales), channels, 1));
  EF_TRY(require_below("the bias", op.input(kBias), channels, kLargestBias));
  EF_TRY(op.set_output(EF_UINT8, {x.shape[0], window.y.count, window.x.count, channels}));
  if (!op.output().count()) return {};

  const auto count = static_cast<double>(op.output().count());
  op.set_work(2 * count * static_cast<double>(window.taps()), count / 2);
  Bands& bands = plan->bands;
  // Unlike a product's, these windows are computed side by side, so one line stays a line.
  bands.window = depthwise.window = window;
  bands.padded = with_padding_inside(window);
  bands.images = x.shape[0];
  const Index fitting =
      (kBandBytes / bands.padded.line_size() - window.y.extent()) / window.y.stride;
  EF_TRY(bands.cut(greater(fitting + 1, divide_up(kFewWindows, window.x.count)), op.threads()));
  depthwise.weights = weights.as<int8_t>();
  depthwise.weight_zero_points = elements_or_null<int8_t>(op, kWeightZeroPoints);
  depthwise.scales = op.input(kScales).as<float>();
  depthwise.bias = op.input(kBias).as<float>();
  plan->direct = op.kernels().direct_depthwise(depthwise);
  if (!plan->direct) depthwise.window = bands.padded;
  // A direct kernel leaves this unused, but an arena that is measured here must do on any device.
  const Index overhang = capped_product(kWindowsAtOnce - 1, window.x.stride, channels);
  return op.request_scratch(bands.staged_size() + overhang + kStagingSlack);
}

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const Bands& bands = plan.bands;
  const auto stage = op.kernels().stage_lines;
  const auto convolve = op.kernels().depthwise_staged;
  op.parallel(bands.images * bands.count, [&](Index begin, Index end, int thread) {
    auto* staged = op.scratch<uint8_t>(thread);
    for (Index number = begin; number < end; ++number) {
      Bands::Band band = bands.band(op.input(kInput).as<uint8_t>(), number);
      uint8_t* out = op.output().as<uint8_t>() + band.first_window * bands.window.channels;
      if (plan.direct) {
        plan.direct(plan.depthwise, band.staging.image, number % bands.count * bands.lines,
                    band.lines, out);
        continue;
      }
      band.staging.fill = plan.depthwise.zero_point;
      stage(bands.window, band.staging, staged);
      convolve(plan.depthwise, staged, band.lines, out);
    }
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(integer_depthwise, "tt?tt", prepare, run);

}  // namespace edgeflow
