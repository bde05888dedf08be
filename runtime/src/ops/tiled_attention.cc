// Attention over keys and values that are ordinary tensors, in the tiles that a cache would have.
// kernels/attention.h has the arithmetic.
#include <cstring>

#include "kernels/attention.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

using namespace ops::tiled_attention;

constexpr Index kBandRows = QueryBand::kMostRows;

// A thread's scratch holds what its band has gathered so far, the same for the latest span, and
// then the band's scaled queries.
struct Plan {
  Index length;
  float scale;
  Index tokens;
  Index heads;
  Index depth;
  Index value_depth;

  Index band_step() const { return kBandRows * Gathered::step(value_depth); }
};

Status prepare(Op& op) {
  const Shape& queries = op.input(kQueries).shape;
  EF_TRY(require_type(op.input(kQueries), EF_FLOAT32));
  EF_TRY(require_rank(op.input(kQueries), 3, 3));
  for (const Index i : {kKeys, kValues}) {
    EF_TRY(require_rank(op.input(i), 4, 4));
    if (op.input(i).type != EF_FLOAT16) EF_TRY(require_type(op.input(i), EF_FLOAT32));
  }
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  const auto attributes = op.attributes<Attributes>();
  plan->length = attributes.length;
  plan->scale = static_cast<float>(attributes.scale);
  plan->tokens = queries[0];
  plan->heads = queries[1];
  plan->depth = queries[2];
  plan->value_depth = op.input(kValues).shape.last();
  // The kernel reads whole tiles' widths of a value.
  EF_REQUIRE(plan->depth && plan->value_depth && plan->value_depth % kTilePositions == 0,
             "queries of {} cannot attend to values of {}", queries, op.input(kValues).shape);
  const Index tiles = (plan->length - 1) / kTilePositions + 1;
  EF_TRY(require_shape("the keys", op.input(kKeys),
                       {plan->heads, tiles, plan->depth, kTilePositions}));
  EF_TRY(require_shape("the values", op.input(kValues),
                       {plan->heads, tiles, kTilePositions, plan->value_depth}));
  EF_TRY(op.set_output(EF_FLOAT32, {plan->tokens, plan->heads, plan->value_depth}));

  const double read =
      static_cast<double>(op.input(kKeys).count()) + static_cast<double>(op.input(kValues).count());
  op.set_work(2 * read * static_cast<double>(plan->tokens), read);
  const Index gathered_bytes = capped_product(Gathered::step(plan->value_depth), sizeof(Gathered));
  const Index query_bytes = capped_product(plan->depth, sizeof(float));
  return op.request_scratch(capped_product(3, kBandRows, greater(gathered_bytes, query_bytes)));
}

HeadTiles tiles_of(const Tensor& tensor, Index head, Index depth) {
  const Index step = kTilePositions * depth * size_of(tensor.type);
  return {tensor.as<char>() + head * tensor.shape[1] * step, step, depth,
          tensor.type == EF_FLOAT16};
}

void attend_band(const Op& op, const Plan& plan, Index head, Index first_token, int thread) {
  const Kernels& kernels = op.kernels();
  auto* so_far = op.scratch<Gathered>(thread);
  Gathered* latest = so_far + plan.band_step();
  auto* scaled = reinterpret_cast<float*>(latest + plan.band_step());
  const auto place_of = [&](Index row) { return (first_token + row) * plan.heads + head; };

  QueryBand band = {};
  band.rows = lesser(plan.tokens - first_token, kBandRows);
  band.queries = scaled;
  for (Index row = 0; row < band.rows; ++row) {
    kernels.rotate_head(op.input(kQueries).as<float>() + place_of(row) * plan.depth, plan.depth, {},
                        plan.scale, scaled + row * plan.depth);
    band.end[row] = plan.length;
  }

  const HeadTiles keys = tiles_of(op.input(kKeys), head, plan.depth);
  const HeadTiles values = tiles_of(op.input(kValues), head, plan.value_depth);
  const Index row_step = Gathered::step(plan.value_depth);
  std::memset(so_far, 0, band.rows * row_step * sizeof(Gathered));
  for (Index span = 0; span < divide_up(plan.length, kSpanPositions); ++span) {
    kernels.attend_span(keys, values, band, span, latest);
    kernels.merge_span(latest, band.rows, plan.value_depth, so_far);
  }

  for (Index row = 0; row < band.rows; ++row, so_far += row_step) {
    kernels.rotate_head(so_far->sum(), plan.value_depth, {}, 1 / so_far->total_weight,
                        op.output().as<float>() + place_of(row) * plan.value_depth);
  }
}

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const Index bands = divide_up(plan.tokens, kBandRows);
  op.parallel(plan.heads * bands, [&](Index begin, Index end, int thread) {
    for (Index task = begin; task < end; ++task) {
      attend_band(op, plan, task / bands, task % bands * kBandRows, thread);
    }
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(tiled_attention, prepare, run);

}  // namespace edgeflow
