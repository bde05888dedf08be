// Attention that first appends its keys and values to those of the past, and a cache's length.
//
// The past is usually a state that is a Cache. Then it grows in place, the results that stand for
// the present are empty, and nothing that is planned depends on its length. A plain past is copied
// into a Cache of the op's own, and out again.
#include "ops/cached_attention.h"

#include "ops/operands.h"

namespace edgeflow {
namespace {

using namespace ops::cached_attention;

constexpr int kLengthAxis = Cache::kLengthAxis;

constexpr Index result_for(Index past) { return past == kPastKeys ? 1 : 2; }

Status check_shapes(const Op& op, Plan& plan) {
  for (const Index i : {kQueries, kKeys, kValues, kCosines, kSines, kMask}) {
    if (!op.optional(i)) continue;
    EF_TRY(require_type(op.input(i), EF_FLOAT32));
    const int rank = i == kCosines || i == kSines ? 3 : 4;
    EF_TRY(require_rank(op.input(i), rank, rank));
  }
  const Shape& queries = op.input(kQueries).shape;
  const Shape& values = op.input(kValues).shape;
  plan.batch = queries[0];
  plan.tokens = queries[1];
  plan.query_heads = queries[2];
  plan.depth = queries[3];
  plan.shared_heads = values[2];
  plan.value_depth = values[3];
  EF_REQUIRE(plan.depth && plan.value_depth && plan.query_heads && plan.shared_heads &&
                 plan.query_heads % plan.shared_heads == 0,
             "queries of {} cannot share values of {}", queries, values);
  EF_TRY(require_shape("the keys", op.input(kKeys),
                       {plan.batch, plan.tokens, plan.shared_heads, plan.depth}));
  EF_TRY(require_shape("the values", op.input(kValues),
                       {plan.batch, plan.tokens, plan.shared_heads, plan.value_depth}));

  EF_REQUIRE(!op.optional(kCosines) == !op.optional(kSines), "it needs both cosines and sines");
  if (op.optional(kCosines)) {
    const Shape& angles = op.input(kCosines).shape;
    const Shape wanted = {angles[0] == 1 ? 1 : plan.batch, plan.tokens,
                          lesser(angles[2], plan.depth / 2)};
    EF_TRY(require_shape("the cosines", op.input(kCosines), wanted));
    EF_TRY(require_shape("the sines", op.input(kSines), wanted));
  }
  if (const Tensor* mask = op.optional(kMask)) {
    const Shape scores = {plan.batch, plan.query_heads, plan.tokens, mask->shape.last()};
    Shape broadcast = scores;
    EF_TRY(broadcast_with(broadcast, mask->shape));
    EF_REQUIRE(broadcast == scores, "a mask of {} does not fit scores of {}", mask->shape, scores);
    broadcast_steps(mask->shape, scores, plan.mask_steps);
  }
  if (op.optional(kStarts)) {
    EF_TRY(require_type(op.input(kStarts), EF_INT64));
    EF_TRY(require_shape("the starts", op.input(kStarts), {plan.batch}));
  }
  return op.optional(kLength) ? read_size(op.input(kLength), plan.least_length) : Status{};
}

Status prepare_past(Op& op, Plan& plan, Index operand, CacheKind kind, Index depth) {
  const Tensor& past = op.input(operand);
  const Cache* cache = Cache::behind(past);
  EF_REQUIRE(Cache::holds(past) && (!cache || cache->kind() == kind),
             "{}{} cannot be the past keys or values", name_of(past.type), past.shape);
  Shape shape = {plan.batch, plan.shared_heads, past.shape[kLengthAxis], depth};
  EF_TRY(require_shape("the past", past, shape));
  shape[kLengthAxis] = cache ? 0 : present_length(op, past.shape[kLengthAxis]);
  plan.copies[operand].create(op.heap(), kind, past.type);
  return op.set_output(past.type, shape, result_for(operand));
}

Status prepare(Op& op) {
  EF_REQUIRE(op.output_count() == 3, "it has three results");
  Plan* made = nullptr;
  EF_TRY(op.make_plan(made));
  Plan& plan = *made;
  plan.attributes = op.attributes<Attributes>();
  EF_TRY(check_shapes(op, plan));
  EF_TRY(prepare_past(op, plan, kPastKeys, CacheKind::kKeys, plan.depth));
  EF_TRY(prepare_past(op, plan, kPastValues, CacheKind::kValues, plan.value_depth));
  EF_TRY(op.set_output(EF_FLOAT32, {plan.batch, plan.tokens, plan.query_heads, plan.value_depth}));

  // The cache may become long enough for any number of threads.
  op.set_work(plan.operations(kMaxBytes), 0);
  plan.shares_spans =
      op.threads() > 1 && plan.rows() <= kBandRows && plan.heads() < Index{4} * op.threads();
  op.revise_work(plan.operations(plan.tokens), 0);
  const Index band_bytes =
      capped_product(plan.band_rows(), Gathered::step(plan.value_depth), sizeof(Gathered));
  const Index query_bytes = capped_product(greater(plan.band_rows(), 1),
                                           greater(plan.depth, plan.value_depth), sizeof(float));
  const Index shared_bands = plan.shares_spans ? plan.heads() * (kSpansPerRound + 1) : 0;
  return op.request_scratch(capped_product(3, greater(band_bytes, query_bytes)),
                            capped_product(shared_bands, band_bytes));
}

Status run(Op& op) {
  Plan& plan = op.plan<Plan>();
  Cache* caches[2] = {};
  for (const Index i : {kPastKeys, kPastValues}) {
    caches[i] = Cache::behind(op.input(i));
    if (caches[i]) continue;
    caches[i] = &plan.copies[i];
    caches[i]->truncate(0);
    EF_TRY(caches[i]->make_room(op.output(result_for(i)).shape));
    caches[i]->assign(op.input(i));
  }
  EF_TRY(append_and_attend(op, *caches[kPastKeys], *caches[kPastValues]));
  for (const Index i : {kPastKeys, kPastValues}) {
    if (caches[i] != &plan.copies[i]) continue;
    caches[i]->commit();
    caches[i]->copy_to(op.output(result_for(i)).data);
  }
  return {};
}

Status prepare_length(Op& op) {
  EF_TRY(require_rank(op.input(0), 4, 4));
  return op.set_output(EF_INT64, {});
}

Status run_length(Op& op) {
  *op.output().as<int64_t>() = op.input(0).shape[kLengthAxis];
  return {};
}

}  // namespace

EF_DEFINE_OP(cached_attention, prepare, run, OpDefinition::kTakesCaches);
EF_DEFINE_OP(cache_length, prepare_length, run_length, OpDefinition::kTakesCaches);

}  // namespace edgeflow
