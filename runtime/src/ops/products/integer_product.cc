// integer_product and dynamic_product: convolutions and matrix products of bytes, which give bytes
// or floats.
#include "kernels/integer/winograd.h"
#include "ops/integer/attributes.h"
#include "ops/operands.h"
#include "ops/products/integer_plan.h"

namespace edgeflow {
namespace {

// integer_product has the operands of dynamic_product, up to the residual.
using namespace ops::dynamic_product;
using Plan = IntegerPlan;

// Points the product at the block's results and epilogue, and gives the input's zero point there.
uint8_t aim_at_results(const Op& op, const Plan& plan, const Block& block,
                       IntegerProduct& product) {
  const Index row = plan.windows.first_window(block);
  if (op.output().type == EF_UINT8) {
    product.bytes.out = static_cast<uint8_t*>(block.out);
    if (const Tensor* residual = op.optional(kResidual)) {
      product.bytes.residual = residual->as<uint8_t>() + row * product.out_step;
    }
    return plan.zero_point;
  }
  FloatResults& results = product.floats;
  results.out = static_cast<float*>(block.out);
  results.epilogue =
      epilogue_of(op, kBias, results.epilogue.activation).from(row, 0, product.out_step);
  results.scales = op.input(kXScale).as<float>();
  results.zero_points = op.input(kXZeroPoint).as<uint8_t>();
  results.first_row = row;
  return results.zero_points[row / results.rows_per_scale];
}

// Gives the lines under a block where they lie if it can, and else stages them.
const uint8_t* read_or_stage(const Op& op, const Plan& plan, const Staging& staging,
                             uint8_t* scratch) {
  const Window& window = plan.windows.window;
  if (!plan.always_stages) {
    const LineRing& image = staging.image;
    const Index slot = image.slot(staging.first_line);
    if (slot + staging.lines <= image.capacity) {
      return static_cast<const uint8_t*>(image.data) + slot * window.line_size();
    }
  }
  op.kernels().stage_lines(window, staging, scratch);
  return scratch;
}

void multiply_block(const Op& op, const LineRing& image, const Block& block) {
  const Plan& plan = op.plan<Plan>();
  const Window& window = plan.windows.window;
  auto* scratch = op.scratch<uint8_t>(block.thread);
  IntegerProduct product = plan.product;
  product.rows = block.lines() * window.x.count;
  const uint8_t zero_point = aim_at_results(op, plan, block, product);
  Staging staging = plan.windows.staging(image, block, zero_point, product.encoding);

  if (plan.winograd) {
    const WinogradBand band = {block.lines(), window.x.count, window.channels};
    staging.lines = band.staged_lines();
    staging.width = band.staged_width();
    staging.encoding = Encoding::kWide;
    op.kernels().stage_lines(window, staging, scratch);
    product.left = scratch;
    op.kernels().winograd_integers(product, band, block.first_column, block.end_column,
                                   scratch + plan.kernel_scratch_at);
    return;
  }
  product.left = read_or_stage(op, plan, staging, scratch);
  product.row_sums = reinterpret_cast<int32_t*>(scratch + plan.row_sums_at);
  product.scratch = reinterpret_cast<int8_t*>(scratch + plan.kernel_scratch_at);
  for (Index group = 0; group < plan.groups; ++group) {
    const Index column = group * plan.columns;
    op.kernels().multiply_integers(product, column + block.first_column, column + block.end_column);
    product.left += plan.group_bytes;
  }
}

void run_lines(const Op& op, const LineRing& image, const LineBand& band) {
  const Plan& plan = op.plan<Plan>();
  LineRing lines = image;
  LineBand wanted = band;
  if (plan.pointwise) {
    // The plan counts pixels as lines. Such windows do not overlap, so the ring is in order.
    const Window& window = plan.window;
    const Index pixels = (band.end - band.first) * window.x.count;
    const Index first = (band.image * window.y.count + band.first) * window.x.count;
    const Index offset = image.slot(band.first) * window.line_size();
    lines = {static_cast<const uint8_t*>(image.data) + offset, first, pixels};
    wanted = {0, first, first + pixels, band.out, band.thread};
  }
  plan.windows.partition.run_band(wanted,
                                  [&](const Block& block) { multiply_block(op, lines, block); });
}

Status run(Op& op) {
  const StagedWindows& windows = op.plan<Plan>().windows;
  windows.partition.run(
      op, [&](const Block& block) { multiply_block(op, windows.image(op, block.image), block); });
  return {};
}

Status prepare_integer(Op& op) {
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  const auto attributes = op.attributes<ops::integer_product::Attributes>();
  EF_TRY(plan_integer_shape(op, window_attributes(attributes), attributes.size, attributes.groups,
                            EF_UINT8, *plan));
  ByteResults& results = plan->product.bytes;
  plan->zero_point = attributes.zero_point;
  EF_TRY(read_range(attributes.output, results.range));
  results.residual_zero_point = attributes.residual_zero_point;
  results.residual_scale = static_cast<float>(attributes.residual_scale);
  ByteRange first;
  EF_TRY(read_range(attributes.first_output, first));
  results.first_scale = static_cast<float>(attributes.first_scale);
  // No residual can bring anything beyond this back into range.
  constexpr float kFar = 0x1p23F;
  const bool rounds_first = results.first_scale != 0;
  results.first_low = rounds_first ? static_cast<float>(first.low - first.zero_point) : -kFar;
  results.first_high = rounds_first ? static_cast<float>(first.high - first.zero_point) : kFar;
  const Index columns = op.output().shape.last();
  EF_TRY(require_below("the scales", op.input(kScales), columns, 1));
  if (op.optional(kBias)) EF_TRY(require_constant("the bias", op.input(kBias), EF_INT32, columns));
  return plan_integer_work(op, *plan, run_lines);
}

Status prepare_dynamic(Op& op) {
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  const auto attributes = op.attributes<ops::dynamic_product::Attributes>();
  EF_TRY(plan_integer_shape(op, window_attributes(attributes), attributes.size, attributes.groups,
                            EF_FLOAT32, *plan));
  FloatResults& results = plan->product.floats;
  results.epilogue.activation = activation_of(attributes);
  const Shape& shape = op.output().shape;
  EF_TRY(require_constant("the scales", op.input(kScales), EF_FLOAT32, shape.last()));
  if (op.optional(kBias)) EF_TRY(require_type(op.input(kBias), EF_FLOAT32));
  EF_TRY(check_epilogue(op, kBias, shape));

  const Tensor& scales = op.input(kXScale);
  EF_TRY(require_type(scales, EF_FLOAT32));
  EF_TRY(require_type(op.input(kXZeroPoint), EF_UINT8));
  EF_TRY(require_shape("the input's zero points", op.input(kXZeroPoint), scales.shape));
  Shape rows = shape;
  rows[rows.rank - 1] = 1;
  EF_REQUIRE(scales.shape.rank == 0 || (shape.rank > 1 && scales.shape == Shape{shape[0]}) ||
                 (plan->pointwise && scales.shape == rows),
             "scales of {} do not fit an input of {}", scales.shape, op.input(kX).shape);
  if (shape.count()) results.rows_per_scale = rows.count() / scales.count();
  return plan_integer_work(op, *plan, run_lines);
}

}  // namespace

EF_DEFINE_OP(integer_product, prepare_integer, run);
EF_DEFINE_OP(dynamic_product, prepare_dynamic, run);

}  // namespace edgeflow
