// integer_product and dynamic_product: convolutions and matrix products of bytes.
#include "kernels/integer/product.h"

#include "kernels/integer/winograd.h"
#include "ops/integer/attributes.h"
#include "ops/integer/bands.h"
#include "ops/operands.h"
#include "ops/windows.h"

namespace edgeflow {
namespace {

enum Operand : uint8_t {
  kInput,
  kWeights,
  kWeightZeroPoints,
  kScales,
  kBias,
  kResidual,
  kInputScales,
  kInputZeroPoints,
};

// Small weights stay in the L1 cache while bands of this many rows pass them.
constexpr Index kSmallWeights = Index{32} * 1024;
constexpr Index kFewRows = 96;
// Larger ones are read once for each band, so a band is as much as the L2 cache holds well.
constexpr Index kLargeBand = Index{256} * 1024;
constexpr Index kMostRows = 1536;
constexpr Index kStripColumns = 64;
// Winograd's transformed band should fit the L2 cache, yet repay transforming the weights.
constexpr Index kWinogradBand = Index{640} * 1024;
constexpr Index kFewestWinogradTiles = 32;
// Bounds its scratch.
constexpr Index kLongestWinogradLine = Index{64} * 1024;

struct Plan {
  Bands bands;
  Index groups;
  // Of one group.
  Index columns;
  Index group_bytes;
  // Threads share out a band's columns in this many parts, each `part_columns` wide.
  Index parts;
  Index part_columns;
  bool pointwise;
  bool stages;
  bool winograd;
  // Whether the weights allow it, once that has been asked.
  enum : uint8_t { kUnknown, kExact, kInexact } winograd_weights;
  uint8_t zero_point;
  // Where these start in a thread's scratch, after the staged band.
  Index row_sums_at;
  Index wide_weights_at;  // or Winograd's scratch
  IntegerProduct product;
  Buffer column_terms;
  Buffer offsets;
};

// Reads the window and the groups, and sets the result's shape.
Status plan_shape(Op& op, Attributes& attributes, Type type, Plan& plan, Window& window) {
  const Tensor& x = op.input(kInput);
  const Tensor& weights = op.input(kWeights);
  EF_TRY(require_type(x, EF_UINT8));
  EF_TRY(require_rank(x, 1));
  EF_REQUIRE(weights.layout == Layout::kInt8Panels && weights.shape.rank == 3 && weights.count(),
             "the weights must be int8 panels of [runs, length, columns]");
  const Index pixels = x.shape.product(0, x.shape.rank - 1);
  const Shape images = x.shape.rank == 4 ? x.shape : Shape{pixels, 1, 1, x.shape.last()};
  read_window_size(attributes, window);
  EF_TRY(read_window(attributes, images, window));
  plan.groups = attributes.integer(1);
  plan.bands.lay_over(window, images[0]);
  plan.pointwise = window.taps() == 1 && window.x.stride == 1 && window.y.stride == 1 &&
                   !plan.bands.has_padding();
  EF_REQUIRE(plan.pointwise || x.shape.rank == 4, "a window needs images, not {}", x.shape);
  if (plan.pointwise) {
    plan.bands.lay_over({{pixels, 1, 1, 1, 0, 0, pixels}, {1, 1, 1, 1, 0, 0, 1}, images[3]}, 1);
  }

  const Index columns = weights.shape[2];
  plan.columns = columns / plan.groups;
  EF_REQUIRE(window.channels % plan.groups == 0 && columns % plan.groups == 0 &&
                 (plan.groups == 1 || plan.columns % kPanelWidth == 0),
             "its {} groups are not whole panels", plan.groups);
  const Index together = window.x.dilation == 1 && plan.groups == 1 ? window.x.size : 1;
  EF_REQUIRE(
      weights.shape[0] == capped_product(window.y.size, window.x.size / together) &&
          weights.shape[1] == round_up(capped_product(together, window.channels / plan.groups), 4),
      "an input of {} does not fit weights of {}", x.shape, weights.shape);
  plan.stages = together * window.channels / plan.groups % 4 != 0 || plan.bands.has_padding();
  if (op.optional(kWeightZeroPoints)) {
    EF_TRY(require_constant("the zero points", op.input(kWeightZeroPoints), EF_INT8, columns));
  }
  Shape shape = x.shape.rank == 4 ? Shape{images[0], window.y.count, window.x.count, 0} : x.shape;
  shape[shape.rank - 1] = columns;
  return op.set_output(type, shape);
}

// Done once, since the weights are constant. Sums wrap, as they do in the kernels.
Status analyze_weights(Op& op, Plan& plan) {
  if (plan.column_terms.data()) return {};
  const Tensor& weights = op.input(kWeights);
  IntegerProduct& product = plan.product;
  const Index columns = weights.shape[2];
  const Index panels = divide_up(columns, kPanelWidth);
  EF_TRY(plan.column_terms.reserve(op.heap(), capped_product(panels, kQuadBytes)));
  auto* terms = reinterpret_cast<int32_t*>(plan.column_terms.data());
  product.quads = weights.shape.product(0, 2) / 4;
  product.encoding =
      op.kernels().analyze_weights(weights.as<int8_t>(), product.quads, columns, terms);
  const auto* zero_points = elements_or_null<int8_t>(op, kWeightZeroPoints);
  const bool gives_bytes = op.output().type == EF_UINT8;
  for (Index i = 0; i < columns; ++i) {
    int64_t term = terms[i] - (zero_points ? int64_t{zero_points[i]} * 4 * product.quads : 0);
    if (gives_bytes) {
      term *= shift_of(product.encoding) - plan.zero_point;
      if (op.optional(kBias)) term += op.input(kBias).as<int32_t>()[i];
    }
    terms[i] = static_cast<int32_t>(term);
  }
  return {};
}

Status plan_bands(Op& op, Plan& plan) {
  Bands& bands = plan.bands;
  const Index width = bands.window.x.count;
  const Index threads = op.threads();
  const Index rows = op.output().count() / op.output().shape.last();
  // Threads share out the larger operand, and each reads all of the smaller.
  const bool by_columns = threads > 1 && plan.columns > rows && plan.columns >= 32 * threads;
  const Index strips = divide_up(plan.columns, kStripColumns);
  const bool whole_strips = strips % threads == 0 || strips >= 8 * threads;
  plan.part_columns = !by_columns ? plan.columns : whole_strips ? kStripColumns : 2 * kPanelWidth;
  plan.parts = divide_up(plan.columns, plan.part_columns);

  Index lines = kFewRows / width;
  if (op.input(kWeights).count() > kSmallWeights) {
    const Index line_bytes = capped_product(bands.padded.line_size(), bands.window.y.stride,
                                            size_of(plan.product.encoding));
    lines = greater(lesser(kLargeBand / line_bytes, kMostRows / width), lines / 2);
  }
  EF_TRY(bands.cut(lines, by_columns ? 1 : threads));
  // Rows of a matrix come in whole tiles.
  constexpr Index kTileRows = 24;
  if (width == 1 && bands.lines >= 3 * kTileRows && bands.count > 2 * threads) {
    bands.lines = bands.lines / kTileRows * kTileRows;
    bands.count = divide_up(bands.window.y.count, bands.lines);
  }
  return {};
}

// `window` is as the node has it, which is what the weights' runs follow.
Status plan_offsets(Op& op, Plan& plan, const Window& window) {
  const Bands& bands = plan.bands;
  IntegerProduct& product = plan.product;
  const Index width = bands.window.x.count;
  const Index rows = bands.lines * width;
  EF_TRY(plan.offsets.reserve(op.heap(), capped_product(rows + product.quads, sizeof(int32_t))));
  auto* offset = reinterpret_cast<int32_t*>(plan.offsets.data());
  const Index size = size_of(product.encoding);
  product.row_offsets = offset;
  for (Index line = 0; line < bands.lines; ++line) {
    const Index start = line * bands.window.y.stride * bands.padded.line_size();
    for (Index x = 0; x < width; ++x) {
      *offset++ =
          static_cast<int32_t>((start + x * bands.window.x.stride * window.channels) * size);
    }
  }
  product.quad_offsets = offset;
  const Shape& weights = op.input(kWeights).shape;
  const Index runs_in_row = weights[0] / window.y.size;
  for (Index run = 0; run < weights[0]; ++run) {
    const Index start = run / runs_in_row * window.y.dilation * bands.padded.line_size() +
                        run % runs_in_row * window.x.dilation * window.channels;
    for (Index i = 0; i < weights[1]; i += 4) *offset++ = static_cast<int32_t>((start + i) * size);
  }
  return {};
}

// Cuts the image into bands for Winograd's kernel, if that is faster and exact.
bool plans_winograd(const Op& op, Plan& plan) {
  Bands& bands = plan.bands;
  const Window& window = bands.window;
  const auto plain = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!plain(window.y) || !plain(window.x) || plan.groups > 1 || window.channels % 4 ||
      op.optional(kWeightZeroPoints) || bands.padded.line_size() > kLongestWinogradLine) {
    return false;
  }
  WinogradBand band = {window.y.count, window.x.count, window.channels};
  const Index tile_bytes = kWinogradPlaces * (2 * window.channels + 4 * kWinogradColumns);
  const Index most_tiles = greater(kWinogradBand / tile_bytes, kFewestWinogradTiles);
  const Index tile_lines = divide_up(window.y.count, kWinogradTile);
  const Index threads = op.threads();
  const bool by_columns =
      plan.columns % (kWinogradColumns * threads) == 0 && bands.images * tile_lines < 8 * threads;
  Index count = divide_up(tile_lines, greater(most_tiles / band.tiles_across(), 1));
  if (!by_columns && bands.images % threads) count = round_up(count, threads);
  band.lines = lesser(divide_up(tile_lines, count) * kWinogradTile, window.y.count);
  if (!op.kernels().winograd_is_faster(band, plan.columns, plan.product.encoding)) return false;
  if (plan.winograd_weights == Plan::kUnknown) {
    const bool exact = op.kernels().winograd_is_exact(op.input(kWeights).as<int8_t>(),
                                                      plan.product.quads, plan.columns);
    plan.winograd_weights = exact ? Plan::kExact : Plan::kInexact;
  }
  if (plan.winograd_weights == Plan::kInexact) return false;
  bands.lines = band.lines;
  bands.count = divide_up(window.y.count, band.lines);
  plan.parts = by_columns ? threads : 1;
  plan.part_columns = plan.columns / plan.parts;
  return true;
}

Status plan_work(Op& op, Plan& plan, const Window& window) {
  if (op.optional(kResidual)) {
    EF_TRY(require_type(op.input(kResidual), op.output().type));
    EF_TRY(require_shape("the residual", op.input(kResidual), op.output().shape));
    // A load of a part of a vector would wait for the store just before it.
    if (op.output().shape.last() % kPanelWidth == 0) op.allow_in_place(kResidual);
  }
  if (!op.output().count()) return {};
  EF_TRY(analyze_weights(op, plan));
  IntegerProduct& product = plan.product;
  const auto count = static_cast<double>(op.output().count());
  const auto weights = static_cast<double>(op.input(kWeights).count());
  op.set_work(8 * count * static_cast<double>(product.quads), (count + weights) / 4, kByteSpeed);
  product.out_step = op.output().shape.last();
  plan.winograd = plans_winograd(op, plan);
  if (plan.winograd) {
    const WinogradBand band = {plan.bands.lines, window.x.count, window.channels};
    const Index staged = 2 * band.staged_lines() * band.staged_width() * window.channels;
    plan.row_sums_at = plan.wide_weights_at = round_up(staged + kStagingSlack, kCacheLine);
    return op.request_scratch(plan.wide_weights_at + band.scratch_bytes());
  }
  plan.stages |= product.encoding != Encoding::kUnsigned;
  EF_TRY(plan_bands(op, plan));
  EF_TRY(plan_offsets(op, plan, window));
  plan.group_bytes = window.channels / plan.groups * size_of(product.encoding);

  const Index staged = plan.bands.staged_size() * size_of(product.encoding) + kStagingSlack;
  const Index rows = plan.bands.lines * plan.bands.window.x.count;
  plan.row_sums_at = plan.stages ? round_up(staged, kCacheLine) : 0;
  plan.wide_weights_at =
      plan.row_sums_at + (op.optional(kWeightZeroPoints) ? round_up(4 * rows, kCacheLine) : 0);
  const bool widens = product.encoding == Encoding::kWide && rows > 1;
  const Index wide = op.kernels().wide_weight_bytes(product.quads, plan.columns);
  return op.request_scratch(plan.wide_weights_at + (widens ? wide : 0));
}

Status prepare_integer(Op& op) {
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  Attributes attributes = op.attributes();
  Window window;
  EF_TRY(plan_shape(op, attributes, EF_UINT8, *plan, window));
  ByteResults& results = plan->product.bytes;
  plan->zero_point = read_byte(attributes);
  results.range = read_range(attributes);
  results.residual_zero_point = read_byte(attributes);
  EF_TRY(read_scale(attributes, results.residual_scale));
  const ByteRange first = read_range(attributes);
  EF_TRY(read_scale(attributes, results.first_scale));
  EF_TRY(attributes.finish());
  // No residual can bring anything beyond this back into range.
  constexpr float kFar = 0x1p23F;
  const bool rounds_first = results.first_scale != 0;
  results.first_low = rounds_first ? static_cast<float>(first.low - first.zero_point) : -kFar;
  results.first_high = rounds_first ? static_cast<float>(first.high - first.zero_point) : kFar;
  const Index columns = op.output().shape.last();
  EF_TRY(require_below("the scales", op.input(kScales), columns, 1));
  if (op.optional(kBias)) EF_TRY(require_constant("the bias", op.input(kBias), EF_INT32, columns));
  return plan_work(op, *plan, window);
}

Status prepare_dynamic(Op& op) {
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  Attributes attributes = op.attributes();
  Window window;
  EF_TRY(plan_shape(op, attributes, EF_FLOAT32, *plan, window));
  FloatResults& results = plan->product.floats;
  results.epilogue.activation = read_activation(attributes);
  EF_TRY(attributes.finish());
  const Shape& shape = op.output().shape;
  EF_TRY(require_constant("the scales", op.input(kScales), EF_FLOAT32, shape.last()));
  if (op.optional(kBias)) EF_TRY(require_type(op.input(kBias), EF_FLOAT32));
  EF_TRY(check_epilogue(op, kBias, shape));

  const Tensor& scales = op.input(kInputScales);
  EF_TRY(require_type(scales, EF_FLOAT32));
  EF_TRY(require_type(op.input(kInputZeroPoints), EF_UINT8));
  EF_TRY(require_shape("the input's zero points", op.input(kInputZeroPoints), scales.shape));
  Shape rows = shape;
  rows[rows.rank - 1] = 1;
  EF_REQUIRE(scales.shape.rank == 0 || (shape.rank > 1 && scales.shape == Shape{shape[0]}) ||
                 (plan->pointwise && scales.shape == rows),
             "scales of {} do not fit an input of {}", scales.shape, op.input(kInput).shape);
  if (shape.count()) results.rows_per_scale = rows.count() / scales.count();
  return plan_work(op, *plan, window);
}

// Points the product at a band's results and, staging it first if need be, its input.
void take_band(const Op& op, const Plan& plan, Index number, uint8_t* staged,
               IntegerProduct& product) {
  const Bands& bands = plan.bands;
  Bands::Band band = bands.band(op.input(kInput).as<uint8_t>(), number);
  product.rows = band.lines * bands.window.x.count;
  const Index place = band.first_window * product.out_step;
  band.staging.fill = plan.zero_point;
  if (op.output().type == EF_UINT8) {
    product.bytes.out = op.output().as<uint8_t>() + place;
    if (op.optional(kResidual)) product.bytes.residual = op.input(kResidual).as<uint8_t>() + place;
  } else {
    FloatResults& results = product.floats;
    results.out = op.output().as<float>() + place;
    results.epilogue = epilogue_of(op, kBias, results.epilogue.activation);
    if (results.epilogue.residual) results.epilogue.residual += place;
    results.scales = op.input(kInputScales).as<float>();
    results.zero_points = op.input(kInputZeroPoints).as<uint8_t>();
    results.first_row = band.first_window;
    band.staging.fill = results.zero_points[band.first_window / results.rows_per_scale];
  }
  product.left = staged;
  band.staging.encoding = product.encoding;
  if (plan.winograd) {
    const WinogradBand tiled = {band.lines, bands.window.x.count, bands.window.channels};
    band.staging.lines = tiled.staged_lines();
    band.staging.width = tiled.staged_width();
    band.staging.encoding = Encoding::kWide;
  }
  if (plan.stages || plan.winograd) {
    op.kernels().stage_lines(bands.window, band.staging, staged);
  } else {
    product.left = static_cast<const uint8_t*>(band.staging.image.data) +
                   band.staging.first_line * bands.window.line_size();
  }
}

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const auto multiply = op.kernels().multiply_integers;
  const Index tasks = plan.bands.images * plan.bands.count * plan.parts;
  op.parallel(tasks, [&](Index task, Index end, int thread) {
    auto* scratch = op.scratch<uint8_t>(thread);
    IntegerProduct product = plan.product;
    product.weights = op.input(kWeights).as<int8_t>();
    product.weight_zero_points = elements_or_null<int8_t>(op, kWeightZeroPoints);
    product.column_terms = reinterpret_cast<const int32_t*>(plan.column_terms.data());
    product.scales = op.input(kScales).as<float>();
    product.row_sums = reinterpret_cast<int32_t*>(scratch + plan.row_sums_at);
    product.wide_weights = reinterpret_cast<int8_t*>(scratch + plan.wide_weights_at);
    for (Index band = task ? task / plan.parts : 0; task < end; ++band) {
      const Index first_part = task - band * plan.parts;
      const Index parts = lesser(plan.parts - first_part, end - task);
      const Index first = first_part * plan.part_columns;
      const Index last = lesser(first + parts * plan.part_columns, plan.columns);
      take_band(op, plan, band, scratch, product);
      task += parts;
      if (plan.winograd) {
        const Window& window = plan.bands.window;
        op.kernels().winograd_integers(
            product, {product.rows / window.x.count, window.x.count, window.channels}, first, last,
            scratch + plan.wide_weights_at);
        continue;
      }
      for (Index group = 0; group < plan.groups; ++group, product.left += plan.group_bytes) {
        multiply(product, group * plan.columns + first, group * plan.columns + last);
      }
    }
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(integer_product, "tw?t??", prepare_integer, run);
EF_DEFINE_OP(dynamic_product, "tw?t??tt", prepare_dynamic, run);

}  // namespace edgeflow
