// Convolution: depthwise, planar, Winograd or small groups by their own kernels, else a product
// whose rows are windows.
#include "kernels/depthwise.h"
#include "ops/operands.h"
#include "ops/products/float_product.h"
#include "ops/products/planar.h"
#include "ops/products/window_runs.h"
#include "ops/products/winograd.h"

namespace edgeflow {
namespace {

using namespace ops::convolution;

enum class Method : uint8_t {
  kDepthwise,
  kPlanar,
  kWinograd,
  // A product for each band of lines, which each thread pads for itself.
  kPaddedBands,
  // One product for each group, after all the images have been padded.
  kWholeProduct,
};

struct Plan {
  Window window;
  Index groups;
  Activation activation;
  Method method;
  LeftRows left;
  Buffer run_offsets;
  RightOperand right;
  // For the methods that go by lines, and for a pointwise convolution in a line chain.
  Partition bands;
  // For kWholeProduct. The shared scratch holds the padded images if any, then the packed weights.
  ParallelProduct parallel;
  Index padded_bytes;
  WinogradPlan winograd;
  PlanarConvolution planar;
};

// The padded lines of one band should stay in the L1 cache.
constexpr Index kBandFloats = Index{8} * 1024;

// The epilogue of the results from the band's first line on.
Epilogue epilogue_at(const Op& op, const LineBand& band) {
  const Shape& shape = op.output().shape;
  const Index row = (band.image * shape[1] + band.first) * shape[2];
  return epilogue_of(op, kBias, op.plan<Plan>().activation).from(row, 0, shape[3]);
}

void run_depthwise_block(const Op& op, const LineRing& image, const Block& block) {
  op.kernels().depthwise_lines(op.plan<Plan>().window, image, block.first, block.end,
                               block.first_column, block.end_column, op.input(kWeights).as<float>(),
                               epilogue_at(op, block), static_cast<float*>(block.out));
}

void run_depthwise_lines(const Op& op, const LineRing& image, const LineBand& band) {
  run_depthwise_block(op, image, {band, 0, op.plan<Plan>().window.channels});
}

Status plan_depthwise(Op& op, Plan& plan) {
  EF_REQUIRE(op.input(kWeights).layout == Layout::kPlain, "depthwise weights are plain");
  plan.method = Method::kDepthwise;
  op.offer_lines(plan.window.y, run_depthwise_lines);
  plan.bands = Partition(op.output());
  // A sequence is one line, so its threads share out the channels.
  if (op.output().shape.product(0, 2) < op.threads() && plan.window.channels % kPanelWidth == 0) {
    plan.bands.cut_strips(round_up(divide_up(plan.window.channels, op.threads()), kPanelWidth));
  }
  return {};
}

void run_planar_block(const Op& op, const LineRing& image, const Block& block) {
  PlanarConvolution layer = op.plan<Plan>().planar;
  layer.weights = op.input(kWeights).as<float>();
  op.kernels().planar_lines(layer, image, block.first, block.end, epilogue_at(op, block),
                            op.scratch<float>(block.thread), static_cast<float*>(block.out));
}

Status plan_planar_lines(Op& op, Plan& plan) {
  plan.method = Method::kPlanar;
  plan.bands = Partition(op.output());
  plan.bands.cut_bands(plan.planar.patch_lines, 1);
  return op.request_scratch(plan.planar.scratch_floats() * Index{sizeof(float)});
}

void run_product_lines(const Op& op, const LineRing& image, const LineBand& band) {
  const Plan& plan = op.plan<Plan>();
  const Window& window = plan.window;
  MatrixProduct product;
  product.left = plan.left;
  product.left.height = kMaxBytes;  // a band stays in one image
  product.right = plan.right.panels(op.input(kWeights), 0, nullptr);
  product.right.cold = false;
  product.out_step = op.output().shape[3];
  plan.bands.run_band(band, [&](const Block& block) {
    if (plan.method == Method::kPaddedBands) {
      auto* padded = op.scratch<float>(block.thread);
      pad_lines(window, sizeof(float), image, block.first, block.end, 0, padded);
      product.left.data = padded;
    } else {
      product.left.data =
          static_cast<const float*>(image.data) + image.slot(block.first) * window.line_size();
    }
    product.out = static_cast<float*>(block.out);
    product.epilogue = epilogue_at(op, block);
    const Index rows = block.lines() * window.x.count;
    if (plan.groups > 1) {
      op.kernels().multiply_small_groups(product, rows);
    } else {
      op.kernels().multiply(product, 0, rows, 0, plan.right.columns);
    }
  });
}

Status plan_lines(Op& op, Plan& plan) {
  const WindowAxis& y = plan.window.y;
  op.offer_lines(y, run_product_lines);
  plan.bands = Partition(op.output());
  if (is_pointwise(plan.window)) {
    plan.bands.cut_bands(y.count);
    return {};
  }
  plan.method = Method::kPaddedBands;
  const Index line_size = with_padding_inside(plan.window).line_size();
  const Index lines =
      op.kernels().saves_memory ? 1 : clamped(kBandFloats / line_size / y.stride, 2, y.count);
  plan.bands.cut_bands(lines);
  return op.request_scratch(capped_product(y.span(lines), line_size, sizeof(float)));
}

// Describes the windows as the rows of the product's left operand.
Status plan_rows(Op& op, Plan& plan) {
  const Window padded = with_padding_inside(plan.window);
  const WindowAxis& x = padded.x;
  const WindowAxis& y = padded.y;
  const Index bytes = capped_product(op.input(kX).shape[0], padded.image_size(), sizeof(float));
  plan.padded_bytes = has_padding(plan.window) ? round_up(bytes, kCacheLine) : 0;

  LeftRows& left = plan.left = {};
  left.row_step = x.stride * padded.channels;
  if (!is_pointwise(plan.window)) {
    left.width = x.count;
    left.height = y.count;
    left.line_step = y.count > 1 ? y.stride * padded.line_size() : 0;
    left.image_step = padded.image_size();
  }
  const WindowRuns runs(plan.window, plan.groups);
  left.runs = runs.count();
  left.length = runs.length();
  EF_TRY(plan.run_offsets.reserve(op.heap(), capped_product(left.runs, sizeof(Index))));
  auto* offsets = reinterpret_cast<Index*>(plan.run_offsets.data());
  for (Index run = 0; run < left.runs; ++run) offsets[run] = runs.offset(run);
  left.offsets = offsets;
  return {};
}

// Whether kernels/small_groups.h takes it, in padded bands. A sequence is one line, which threads
// could not share that way.
bool has_small_groups(const Op& op, const Plan& plan) {
  const Index inputs = op.input(kWeights).shape[2];
  return plan.groups > 1 && inputs == plan.right.columns && op.input(kX).count() > 0 &&
         plan.window.y.count > 1 && !is_pointwise(plan.window) &&
         op.kernels().suits_small_groups(plan.groups, inputs);
}

Status plan_product(Op& op, Algorithm algorithm, Plan& plan) {
  const Tensor& weights = op.input(kWeights);
  const Index outputs = weights.shape[3];
  const Index rows = op.output().shape.product(0, 3);
  plan.right = {weights.shape.product(0, 3), outputs / plan.groups, outputs, 1};
  EF_REQUIRE(
      weights.layout == Layout::kPlain || plan.groups == 1 || plan.right.columns % kPanelWidth == 0,
      "its groups are not whole panels");
  EF_TRY(plan.right.plan(weights, rows));
  // Weights that were widened from float16 are plain, and a large matrix of them would be read from
  // few of the cache's sets, for each few windows anew.
  plan.right.needs_packing |= algorithm == Algorithm::kDirect && !weights.is_constant &&
                              rows > kRowGrain && weights.bytes() > op.kernels().cache_bytes / 2;
  const Index packed_bytes = plan.right.scratch_bytes();
  if (algorithm == Algorithm::kWinograd) {
    EF_REQUIRE(plan.groups == 1, "Winograd has no groups");
    plan.method = Method::kWinograd;
    return plan.winograd.plan(op, plan.window, packed_bytes);
  }
  if (has_small_groups(op, plan)) {
    plan.right.needs_packing = false;
    EF_TRY(plan_rows(op, plan));
    return plan_lines(op, plan);
  }
  if (plan_planar(op, plan.window, plan.groups, weights, plan.planar)) {
    return plan_planar_lines(op, plan);
  }
  plan.method = Method::kWholeProduct;
  plan.parallel.plan(op, rows, plan.right);
  EF_TRY(plan_rows(op, plan));
  if (plan.groups == 1 && !packed_bytes && suits_bands_of_lines(plan.window, weights) &&
      op.input(kX).count()) {
    return plan_lines(op, plan);
  }
  return op.request_scratch(0, packed_bytes > kMaxBytes - plan.padded_bytes
                                   ? kMaxBytes + 1
                                   : plan.padded_bytes + packed_bytes);
}

Status prepare(Op& op) {
  const Tensor& x = op.input(kX);
  const Tensor& weights = op.input(kWeights);
  EF_TRY(require_all_float32(op));
  EF_TRY(require_rank(weights, 4, 4));
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  Window& window = plan->window;
  const auto attributes = op.attributes<Attributes>();
  EF_TRY(read_window(attributes, weights.shape[0], weights.shape[1], x.shape, window));
  plan->groups = attributes.groups;
  const Algorithm algorithm = attributes.algorithm;
  plan->activation = activation_of(attributes);
  const Index outputs = weights.shape[3];
  EF_REQUIRE(window.channels == capped_product(weights.shape[2], plan->groups) &&
                 outputs % plan->groups == 0,
             "an input of {} does not fit weights of {} in {} groups", x.shape, weights.shape,
             plan->groups);
  const Shape shape = {x.shape[0], window.y.count, window.x.count, outputs};
  EF_TRY(op.set_output(EF_FLOAT32, shape));
  EF_TRY(check_epilogue(op, kBias, shape));
  if (!shape.count()) return {};

  const auto count = static_cast<double>(shape.count());
  op.set_work(2 * count * static_cast<double>(weights.shape.product(0, 3)),
              count + static_cast<double>(weights.count()));
  const bool depthwise = plan->groups > 1 && weights.shape[2] == 1 && outputs == plan->groups;
  return depthwise ? plan_depthwise(op, *plan) : plan_product(op, algorithm, *plan);
}

void run_whole_product(const Op& op, const Plan& plan) {
  const float* images = op.input(kX).as<float>();
  if (plan.padded_bytes) {
    copy_with_padding(op, plan.window, 0, op.shared_scratch<float>());
    images = op.shared_scratch<float>();
  }
  auto* packed = reinterpret_cast<float*>(op.shared_scratch<char>() + plan.padded_bytes);
  for (Index group = 0; group < plan.groups; ++group) {
    const Index column = group * plan.right.columns;
    MatrixProduct product;
    product.left = plan.left;
    product.left.data = images + group * op.input(kWeights).shape[2];
    product.out = op.output().as<float>() + column;
    product.out_step = op.output().shape[3];
    product.epilogue = epilogue_of(op, kBias, plan.activation).from(0, column, product.out_step);
    plan.parallel.run(op, product, plan.right, op.input(kWeights), column, packed);
  }
}

void run_winograd(const Op& op, const Plan& plan) {
  auto* packed = op.shared_scratch<float>();
  plan.right.pack(op, op.input(kWeights), 0, packed, 0, plan.right.columns);
  plan.winograd.run(op, plan.right.panels(op.input(kWeights), 0, packed),
                    epilogue_of(op, kBias, plan.activation));
}

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const auto each_block = [&](auto compute) {
    plan.bands.run(op,
                   [&](const Block& block) { compute(op, whole_image(op, block.image), block); });
  };
  switch (plan.method) {
    case Method::kDepthwise:
      each_block(run_depthwise_block);
      break;
    case Method::kPlanar:
      each_block(run_planar_block);
      break;
    case Method::kWinograd:
      run_winograd(op, plan);
      break;
    case Method::kPaddedBands:
      run_offered_lines(op);
      break;
    case Method::kWholeProduct:
      run_whole_product(op, plan);
      break;
  }
  return {};
}

}  // namespace

EF_DEFINE_OP(convolution, prepare, run);

}  // namespace edgeflow
