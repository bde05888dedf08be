// Attention, one band of queries at a time, so that the scores never leave the cache.
#include "kernels/gemm.h"
#include "kernels/normalization.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

using namespace ops::attention;

// A tensor as [batch, heads, length, depth], whichever way its middle axes are.
struct Heads {
  Heads() = default;
  Heads(const Shape& shape, bool heads_first)
      : batch(shape[0]),
        heads(shape[heads_first ? 1 : 2]),
        length(shape[heads_first ? 2 : 1]),
        depth(shape[3]),
        head_step(heads_first ? length * depth : depth),
        row_step(heads_first ? depth : heads * depth) {}

  Index offset(Index item, Index head) const {
    return item * heads * length * depth + head * head_step;
  }

  Index batch = 0;
  Index heads = 0;
  Index length = 0;
  Index depth = 0;
  Index head_step = 0;
  Index row_step = 0;
};

constexpr Index kBand = 2 * kRowGrain;

struct Plan {
  float scale;
  bool zero_masked_rows;
  Heads queries;
  Heads keys;
  Heads values;
  Heads out;
  Index mask_steps[4];
  // A thread's scratch holds the packed keys, the packed values and a band of scores, in floats.
  Index values_offset;
  Index scores_offset;
  Index scores_step;
};

Status prepare(Op& op) {
  EF_TRY(require_all_float32(op));
  for (const Index i : {kQueries, kKeys, kValues}) EF_TRY(require_rank(op.input(i), 4, 4));
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  const auto attributes = op.attributes<Attributes>();
  plan->scale = static_cast<float>(attributes.scale);
  plan->zero_masked_rows = attributes.zero_masked_rows;
  const auto& heads_first = attributes.heads_first;

  const Heads& q = plan->queries = {op.input(kQueries).shape, heads_first[0] != 0};
  const Heads& k = plan->keys = {op.input(kKeys).shape, heads_first[1] != 0};
  const Heads& v = plan->values = {op.input(kValues).shape, heads_first[2] != 0};
  EF_REQUIRE(q.batch == k.batch && k.batch == v.batch && q.depth == k.depth && k.heads == v.heads &&
                 k.length == v.length && k.heads > 0 && q.heads % k.heads == 0,
             "queries of {}, keys of {} and values of {} do not fit together",
             op.input(kQueries).shape, op.input(kKeys).shape, op.input(kValues).shape);
  const Shape shape = heads_first[3] ? Shape{q.batch, q.heads, q.length, v.depth}
                                     : Shape{q.batch, q.length, q.heads, v.depth};
  EF_TRY(op.set_output(EF_FLOAT32, shape));
  plan->out = {shape, heads_first[3] != 0};
  if (op.optional(kMask)) {
    const Shape scores = {q.batch, q.heads, q.length, k.length};
    Shape broadcast = scores;
    EF_TRY(broadcast_with(broadcast, op.input(kMask).shape));
    EF_REQUIRE(broadcast == scores, "a mask of {} does not fit scores of {}", op.input(kMask).shape,
               scores);
    broadcast_steps(op.input(kMask).shape, scores, plan->mask_steps);
  }

  const double scores = static_cast<double>(shape.product(0, 3)) * static_cast<double>(k.length);
  op.set_work(2 * scores * static_cast<double>(q.depth + v.depth), 2 * scores);
  // An odd number of cache lines keeps the rows of a band in different sets.
  plan->scores_step = round_up(k.length, kPanelWidth) | kPanelWidth;
  const Index floats =
      capped_product(plan->scores_step, q.depth + round_up(v.depth, kPanelWidth) + kBand);
  EF_TRY(op.request_scratch(capped_product(floats, sizeof(float))));
  plan->values_offset = plan->scores_step * q.depth;
  plan->scores_offset = plan->values_offset + k.length * round_up(v.depth, kPanelWidth);
  return {};
}

void attend(const Op& op, const Plan& plan, float* scratch, Index item, Index head, Index first) {
  const Heads& q = plan.queries;
  const Index length = plan.keys.length;
  const Index rows = lesser(q.length - first, kBand);
  float* scores = scratch + plan.scores_offset;
  MatrixProduct product;
  product.left.data = op.input(kQueries).as<float>() + q.offset(item, head) + first * q.row_step;
  product.left.row_step = q.row_step;
  product.left.length = q.depth;
  product.right = packed_panels(scratch, q.depth);
  product.out = scores;
  product.out_step = plan.scores_step;
  op.kernels().multiply(product, 0, rows, 0, length);

  const Index* steps = plan.mask_steps;
  ScoreRows band = {scores,     rows,    plan.scores_step, length,
                    plan.scale, nullptr, steps[2],         steps[3]};
  if (op.optional(kMask) && length) {
    band.mask = op.input(kMask).as<float>() + item * steps[0] + head * steps[1] + first * steps[2];
  }
  float sums[kBand];
  op.kernels().attention_weights(band, sums);

  product.left.data = scores;
  product.left.row_step = plan.scores_step;
  product.left.length = length;
  product.right = packed_panels(scratch + plan.values_offset, length);
  product.out = op.output().as<float>() + plan.out.offset(item, head) + first * plan.out.row_step;
  product.out_step = plan.out.row_step;
  op.kernels().multiply(product, 0, rows, 0, plan.out.depth);
  for (Index row = 0; row < rows; ++row) {
    const bool zeroed = sums[row] == 0 && (plan.zero_masked_rows || !length);
    sums[row] = zeroed ? 0 : 1 / sums[row];
  }
  op.kernels().scale_rows(product.out, rows, product.out_step, plan.out.depth, sums);
}

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const Heads& q = plan.queries;
  const Heads& k = plan.keys;
  const Heads& v = plan.values;
  const Index bands = divide_up(q.length, kBand);
  const Index sharing = q.heads / k.heads;
  op.parallel(q.batch * q.heads * bands, [&](Index begin, Index end, int thread) {
    auto* scratch = op.scratch<float>(thread);
    for (Index at = begin; at < end; ++at) {
      const Index item = at / bands / q.heads;
      const Index head = at / bands % q.heads;
      if (at == begin || at % (bands * sharing) == 0) {
        const auto pack = op.kernels().pack_panels;
        pack(op.input(kKeys).as<float>() + k.offset(item, head / sharing), 1, k.row_step, k.depth,
             k.length, scratch);
        pack(op.input(kValues).as<float>() + v.offset(item, head / sharing), v.row_step, 1,
             v.length, v.depth, scratch + plan.values_offset);
      }
      attend(op, plan, scratch, item, head, at % bands * kBand);
    }
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(attention, prepare, run);

}  // namespace edgeflow
