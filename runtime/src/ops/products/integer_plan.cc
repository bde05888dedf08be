#include "ops/products/integer_plan.h"

#include "kernels/integer/winograd.h"
#include "ops/integer/attributes.h"
#include "ops/operands.h"
#include "ops/products/window_runs.h"

namespace edgeflow {
namespace {

// integer_product has the operands of dynamic_product, up to the residual.
using namespace ops::dynamic_product;
using Plan = IntegerPlan;

// Small weights stay in the L1 cache while bands pass them. Such a band has a few rows, or several
// times as many where their inputs and results are so narrow that they still fit there too.
constexpr Index kSmallWeights = Index{32} * 1024;
constexpr Index kFewRows = 96;
constexpr Index kSmallBand = Index{24} * 1024;
// Larger ones are read once for each band, so a band is as much as the L2 cache holds well.
constexpr Index kLargeBand = Index{256} * 1024;
constexpr Index kMostRows = 1536;
// Where memory is scarce, a band has only the lines that hold this many rows.
constexpr Index kFrugalRows = 32;
// Winograd's transformed band should fit the L2 cache, yet repay transforming the weights.
constexpr Index kWinogradBand = Index{640} * 1024;
constexpr Index kFewestWinogradTiles = 32;
// Bounds its scratch.
constexpr Index kLongestWinogradLine = Index{64} * 1024;

// Sums the columns and chooses the encoding. Done once, since the weights are constant. Sums wrap,
// as they do in the kernels.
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
  const auto* zero_points = elements_or_null<int8_t>(op, kZeroPoints);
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

// Bands are cut between lines, so this makes lines of windows that would lie in a single one.
void lay_windows_over(const Op& op, Plan& plan) {
  const Shape& shape = op.input(kX).shape;
  Window window = plan.window;
  Index images = shape[0];
  if (plan.pointwise) {
    images = 1;
    window.y.length = window.y.count = shape.product(0, shape.rank - 1);
    window.x.length = window.x.count = 1;
  } else if (with_padding_inside(window).y.length == 1 && window.y.length == 1) {
    // An image of one line has the same bytes as an image of one column.
    std::swap(window.y, window.x);
  }
  plan.windows.lay_over(window, images, op.output(), plan.columns);
}

Status plan_blocks(const Op& op, Plan& plan) {
  StagedWindows& windows = plan.windows;
  Partition& partition = windows.partition;
  const Index width = windows.window.x.count;
  const Index threads = op.threads();
  const Index rows = op.output().count() / op.output().shape.last();
  const Sharing sharing(op.kernels().integer_tile, rows, plan.columns, threads);
  const bool by_columns = threads > 1 && sharing.by_columns;
  if (by_columns) partition.cut_strips(sharing.strip_columns);

  const Index multiple = kSmallBand / kFewRows / (plan.window.channels + plan.columns);
  Index lines = clamped(multiple, 1, 4) * kFewRows / width;
  if (op.input(kWeights).count() > kSmallWeights) {
    const Index line_bytes = capped_product(windows.padded.line_size(), windows.window.y.stride,
                                            size_of(plan.product.encoding));
    lines = greater(lesser(kLargeBand / line_bytes, kMostRows / width), kFewRows / width / 2);
  }
  if (op.kernels().saves_memory) lines = kFrugalRows / width;
  EF_TRY(windows.cut(lines, by_columns ? 1 : threads));
  // Where each line is one row, a tall band is cut down to whole tiles.
  const Index grain = sharing.row_grain;
  if (width == 1 && partition.band_lines() >= 3 * grain &&
      partition.bands_in_image() > 2 * threads) {
    partition.cut_bands(partition.band_lines() / grain * grain, 1);
  }
  return {};
}

// Lists where each window of a band starts, and where each quad of a window is, in bytes.
Status plan_offsets(Op& op, Plan& plan) {
  const Window& padded = plan.windows.padded;
  IntegerProduct& product = plan.product;
  const Index lines = plan.windows.partition.band_lines();
  const Index count = lines * padded.x.count + product.quads;
  EF_TRY(plan.offsets.reserve(op.heap(), capped_product(count, sizeof(int32_t))));
  auto* next = reinterpret_cast<int32_t*>(plan.offsets.data());
  const auto append = [&](Index elements) {
    *next++ = static_cast<int32_t>(elements * size_of(product.encoding));
  };
  product.row_offsets = next;
  for (Index line = 0; line < lines; ++line) {
    const Index start = line * padded.y.stride * padded.line_size();
    for (Index x = 0; x < padded.x.count; ++x)
      append(start + x * padded.x.stride * padded.channels);
  }
  product.quad_offsets = next;
  const WindowRuns runs(plan.window, plan.groups);
  for (Index run = 0; run < runs.count(); ++run) {
    const Index start = runs.offset(run);
    for (Index i = 0, length = runs.length(); i < length; i += 4) append(start + i);
  }
  return {};
}

// Cuts the results into blocks for Winograd's kernel, if that is faster and exact.
bool plans_winograd(const Op& op, Plan& plan) {
  StagedWindows& windows = plan.windows;
  const Window& window = windows.window;
  const auto plain = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!plain(window.y) || !plain(window.x) || plan.groups > 1 || window.channels % 4 ||
      op.optional(kZeroPoints) || windows.padded.line_size() > kLongestWinogradLine) {
    return false;
  }
  WinogradBand band = {window.y.count, window.x.count, window.channels};
  const Index tile_bytes = kWinogradPlaces * (2 * window.channels + 4 * kWinogradColumns);
  const Index most_tiles = greater(kWinogradBand / tile_bytes, kFewestWinogradTiles);
  const Index tile_lines = divide_up(window.y.count, kWinogradTile);
  const Index threads = op.threads();
  const bool by_columns =
      plan.columns % (kWinogradColumns * threads) == 0 && windows.images * tile_lines < 8 * threads;
  Index bands = divide_up(tile_lines, greater(most_tiles / band.tiles_across(), 1));
  if (!by_columns && windows.images % threads) bands = round_up(bands, threads);
  band.lines = lesser(divide_up(tile_lines, bands) * kWinogradTile, window.y.count);
  if (!op.kernels().winograd_is_faster(band, plan.columns, plan.product.encoding)) return false;

  Plan::Exactness& exactness = plan.winograd_with_these_weights;
  if (exactness == Plan::Exactness::kUnknown) {
    const bool exact = op.kernels().winograd_is_exact(op.input(kWeights).as<int8_t>(),
                                                      plan.product.quads, plan.columns);
    exactness = exact ? Plan::Exactness::kExact : Plan::Exactness::kInexact;
  }
  if (exactness == Plan::Exactness::kInexact) return false;
  windows.partition.cut_bands(band.lines, 1);
  if (by_columns) windows.partition.cut_strips(plan.columns / threads);
  return true;
}

Status request_winograd_scratch(Op& op, Plan& plan) {
  const Window& window = plan.window;
  const WinogradBand band = {plan.windows.partition.band_lines(), window.x.count, window.channels};
  const Index staged = 2 * band.staged_lines() * band.staged_width() * window.channels;
  plan.row_sums_at = plan.kernel_scratch_at = round_up(staged + kStagingSlack, kCacheLine);
  return op.request_scratch(plan.kernel_scratch_at + band.scratch_bytes());
}

Status request_direct_scratch(Op& op, Plan& plan, bool may_stage) {
  const IntegerProduct& product = plan.product;
  const Index staged = plan.windows.staged_size() * size_of(product.encoding) + kStagingSlack;
  const Index rows = plan.windows.partition.band_lines() * plan.windows.window.x.count;
  const Index row_sums = op.optional(kZeroPoints) ? rows * Index{sizeof(int32_t)} : 0;
  plan.row_sums_at = may_stage ? round_up(staged, kCacheLine) : 0;
  plan.kernel_scratch_at = plan.row_sums_at + round_up(row_sums, kCacheLine);
  Index kernel_bytes = op.kernels().product_scratch_bytes(product, rows, plan.columns);
  if (op.kernels().saves_memory) {
    kernel_bytes = greater(kernel_bytes, gathered_rows_bytes(product.quads, rows));
  }
  return op.request_scratch(plan.kernel_scratch_at + kernel_bytes);
}

}  // namespace

Status plan_integer_shape(Op& op, const WindowAttributes& geometry, const int (&size)[2],
                          Index groups, Type type, IntegerPlan& plan) {
  const Tensor& x = op.input(kX);
  const Tensor& weights = op.input(kWeights);
  EF_TRY(require_type(x, EF_UINT8));
  EF_TRY(require_rank(x, 1));
  EF_REQUIRE(weights.layout == Layout::kInt8Panels && weights.shape.rank == 3 && weights.count(),
             "the weights must be int8 panels of [runs, length, columns]");
  const Index pixels = x.shape.product(0, x.shape.rank - 1);
  const Shape images = x.shape.rank == 4 ? x.shape : Shape{pixels, 1, 1, x.shape.last()};
  Window& window = plan.window;
  EF_TRY(lay_window(geometry, size[0], size[1], images, window));
  plan.groups = groups;
  plan.pointwise = is_pointwise(window);
  EF_REQUIRE(plan.pointwise || x.shape.rank == 4, "a window needs images, not {}", x.shape);

  const Index columns = weights.shape[2];
  plan.columns = columns / plan.groups;
  EF_REQUIRE(window.channels % plan.groups == 0 && columns % plan.groups == 0 &&
                 (plan.groups == 1 || plan.columns % kPanelWidth == 0),
             "its {} groups are not whole panels", plan.groups);
  const WindowRuns runs(window, plan.groups);
  EF_REQUIRE(weights.shape[0] == runs.count() && weights.shape[1] == round_up(runs.length(), 4),
             "an input of {} does not fit weights of {}", x.shape, weights.shape);
  if (op.optional(kZeroPoints)) {
    EF_TRY(require_constant("the zero points", op.input(kZeroPoints), EF_INT8, columns));
  }
  Shape shape = x.shape.rank == 4 ? Shape{images[0], window.y.count, window.x.count, 0} : x.shape;
  shape[shape.rank - 1] = columns;
  return op.set_output(type, shape);
}

Status plan_integer_work(Op& op, IntegerPlan& plan, RunLines run_lines) {
  const Tensor& weights = op.input(kWeights);
  if (const Tensor* residual = op.optional(kResidual)) {
    EF_TRY(require_type(*residual, op.output().type));
    EF_TRY(require_shape("the residual", *residual, op.output().shape));
    // In place, a load of a part of a vector would wait for the store just before it.
    if (op.output().shape.last() % kPanelWidth != 0) op.forbid_in_place(kResidual);
  }
  if (!op.output().count()) return {};
  EF_TRY(analyze_weights(op, plan));
  IntegerProduct& product = plan.product;
  product.weights = weights.as<int8_t>();
  product.weight_zero_points = elements_or_null<int8_t>(op, kZeroPoints);
  product.column_terms = reinterpret_cast<const int32_t*>(plan.column_terms.data());
  product.scales = op.input(kScales).as<float>();
  product.out_step = op.output().shape.last();
  const auto count = static_cast<double>(op.output().count());
  op.set_work(8 * count * static_cast<double>(product.quads),
              (count + static_cast<double>(weights.count())) / 4, kByteSpeed);

  lay_windows_over(op, plan);
  plan.winograd = plans_winograd(op, plan);
  if (plan.winograd) return request_winograd_scratch(op, plan);

  // Where a run ends inside a quad, the kernel reads past it, which only a staged band allows.
  plan.always_stages = WindowRuns(plan.window, plan.groups).length() % 4 != 0 ||
                       has_padding(plan.window) || product.encoding != Encoding::kUnsigned;
  const bool offers_lines = has_large_images(op) && suits_bands_of_lines(plan.window, weights);
  if (offers_lines) op.offer_lines(plan.window.y, run_lines);
  plan.group_bytes = plan.window.channels / plan.groups * size_of(product.encoding);
  EF_TRY(plan_blocks(op, plan));
  EF_TRY(plan_offsets(op, plan));
  return request_direct_scratch(op, plan, plan.always_stages || (offers_lines && !plan.pointwise));
}

}  // namespace edgeflow
