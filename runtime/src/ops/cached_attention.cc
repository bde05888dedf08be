// Attention that first appends its keys and values to those of the past, and a cache's length.
//
// The past is usually a state that is a Cache. Then it grows in place, the results that stand for
// the present are empty, and nothing that is planned depends on its length. A plain past is copied
// into a Cache of the op's own, and out again.
#include <cstring>

#include "ops/cache.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

using namespace ops::cached_attention;

constexpr int kLengthAxis = Cache::kLengthAxis;
constexpr Index kBandRows = QueryBand::kMostRows;
// How many spans the threads share out before those are merged. It bounds the scratch.
constexpr Index kSpansPerRound = 32;

struct Plan {
  Attributes attributes;
  Index batch;
  Index tokens;
  Index query_heads;
  Index shared_heads;
  Index depth;
  Index value_depth;
  // The operand `length`, or 0.
  Index least_length;
  Index mask_steps[4];
  // Set where there are too few queries to keep the threads busy.
  bool shares_spans;
  // For the keys and the values, where their past is plain.
  Cache copies[2];

  // From here on a "head" is a shared one, and counts through the whole batch. Its "rows" are its
  // queries, token by token.
  Index heads() const { return batch * shared_heads; }
  Index sharing() const { return query_heads / shared_heads; }
  Index rows() const { return tokens * sharing(); }
  Index band_rows() const { return lesser(rows(), kBandRows); }
  // The room for what one band of rows gathers, in units of Gathered.
  Index band_step() const { return band_rows() * Gathered::step(value_depth); }
  // The arithmetic for queries that each see so many positions.
  double operations(Index positions) const {
    return 2.0 * static_cast<double>(heads() * rows()) * static_cast<double>(positions) *
           static_cast<double>(depth + value_depth);
  }
};

constexpr Index result_for(Index past) { return past == kPastKeys ? 1 : 2; }

Index present_length(const Op& op, Index past_length) {
  const Plan& plan = op.plan<Plan>();
  return op.optional(kLength) ? greater(plan.least_length, past_length) : past_length + plan.tokens;
}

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
  const Index query_bytes = capped_product(greater(plan.band_rows(), 1), plan.depth, sizeof(float));
  const Index shared_bands = plan.shares_spans ? plan.heads() * (kSpansPerRound + 1) : 0;
  return op.request_scratch(capped_product(3, greater(band_bytes, query_bytes)),
                            capped_product(shared_bands, band_bytes));
}

// One run of the op.
class Attention {
 public:
  Attention(Op& op, Cache& keys, Cache& values)
      : op_(op),
        plan_(op.plan<Plan>()),
        kernels_(op.kernels()),
        keys_(keys),
        values_(values),
        length_(present_length(op, keys.length())) {}

  Status run() {
    EF_TRY(begin_writing());
    const Index window = plan_.attributes.window;
    const Index seen = window ? lesser(window, length_) : length_;
    const Index read = plan_.heads() * (plan_.depth + plan_.value_depth);
    threads_ = op_.revise_work(plan_.operations(seen),
                               static_cast<double>(read) * static_cast<double>(seen));
    if (plan_.shares_spans && plan_.tokens) {
      share_spans();
    } else {
      share_bands();
    }
    return {};
  }

 private:
  // A thread's scratch holds what two bands gather, and then the features that it has turned.
  Gathered* gathered_by(int thread) const { return op_.scratch<Gathered>(thread); }
  float* turned_by(int thread) const {
    return reinterpret_cast<float*>(gathered_by(thread) + 2 * plan_.band_step());
  }

  // Calls task(index, thread) for each index below `count`.
  template <typename Task>
  void in_parallel(Index count, const Task& task) const {
    op_.resources().pool.run(threads_, count, [&](Index begin, Index end, int thread) {
      for (Index i = begin; i < end; ++i) task(i, thread);
    });
  }

  // The position of the first new token in one item of the batch.
  int64_t start_of(Index item) const {
    return op_.optional(kStarts) ? op_.input(kStarts).as<int64_t>()[item] : keys_.length();
  }
  Index first_seen_from(Index position) const {
    return plan_.attributes.window ? greater(position + 1 - plan_.attributes.window, 0) : 0;
  }

  Status begin_writing() {
    EF_REQUIRE(keys_.length() == values_.length(), "the past has {} keys but {} values",
               keys_.length(), values_.length());
    EF_REQUIRE(!op_.optional(kMask) || op_.input(kMask).shape.last() == length_,
               "a mask of {} does not fit {} positions", op_.input(kMask).shape, length_);
    lowest_start_ = keys_.length();
    for (Index item = 0; item < plan_.batch; ++item) {
      const int64_t start = start_of(item);
      EF_REQUIRE(start >= 0 && start <= keys_.length() && start + plan_.tokens <= length_,
                 "{} tokens cannot start at {}, after a past of {} and in a present of {}",
                 plan_.tokens, start, keys_.length(), length_);
      lowest_start_ = lesser(lowest_start_, static_cast<Index>(start));
    }
    EF_TRY(keys_.begin_writing(lowest_start_, length_));
    return values_.begin_writing(lowest_start_, length_);
  }

  Rotation rotation_of(Index item, Index token) const {
    const Tensor* cosines = op_.optional(kCosines);
    if (!cosines) return {};
    const Index pairs = cosines->shape.last();
    const Index offset = ((cosines->shape[0] == 1 ? 0 : item) * plan_.tokens + token) * pairs;
    return {cosines->as<float>() + offset, op_.input(kSines).as<float>() + offset, pairs,
            plan_.attributes.interleaved};
  }

  // Null stands for zeros.
  void store(const float* from, const Cache& cache, Index head, Index position) const {
    const Tensor& tensor = cache.tensor();
    const Index depth = tensor.shape.last();
    const Index step = cache.feature_step();
    char* to = cache.features(head, position);
    if (!from) {
      const Index size = size_of(tensor.type);
      for (Index i = 0; i < depth; ++i) std::memset(to + i * step * size, 0, size);
    } else if (tensor.type == EF_FLOAT16) {
      kernels_.narrow_float16(from, depth, reinterpret_cast<uint16_t*>(to), step);
    } else {
      for (Index i = 0; i < depth; ++i) reinterpret_cast<float*>(to)[i * step] = from[i];
    }
  }

  // Writes those of a head's new positions that are in the span.
  void append(Index head, Index span, int thread) const {
    const Index item = head / plan_.shared_heads;
    const auto start = static_cast<Index>(start_of(item));
    const Index end = lesser((span + 1) * kSpanPositions, length_);
    for (Index position = greater(span * kSpanPositions, start); position < end; ++position) {
      const Index token = position - start;
      float* key = nullptr;
      const float* value = nullptr;
      if (token < plan_.tokens) {
        const Index row =
            (item * plan_.tokens + token) * plan_.shared_heads + head % plan_.shared_heads;
        key = turned_by(thread);
        kernels_.rotate_head(op_.input(kKeys).as<float>() + row * plan_.depth, plan_.depth,
                             rotation_of(item, token), 1, key);
        value = op_.input(kValues).as<float>() + row * plan_.value_depth;
      }
      store(key, keys_, head, position);
      store(value, values_, head, position);
    }
  }

  struct Query {
    Index item;
    Index token;
    Index query_head;
    // Among the rows of the queries and of the result.
    Index index;
  };
  Query query_at(Index head, Index row) const {
    const Index item = head / plan_.shared_heads;
    const Index token = row / plan_.sharing();
    const Index query_head = head % plan_.shared_heads * plan_.sharing() + row % plan_.sharing();
    return {item, token, query_head,
            (item * plan_.tokens + token) * plan_.query_heads + query_head};
  }

  void fill_band(Index head, Index first_row, int thread, QueryBand& band) const {
    const Attributes& attributes = plan_.attributes;
    const auto scale = static_cast<float>(attributes.cap != 0 ? attributes.scale / attributes.cap
                                                              : attributes.scale);
    const Tensor* mask = op_.optional(kMask);
    const Index* steps = plan_.mask_steps;
    band.rows = lesser(plan_.rows() - first_row, kBandRows);
    band.queries = turned_by(thread);
    band.cap = static_cast<float>(attributes.cap);
    for (Index row = 0; row < band.rows; ++row) {
      const Query query = query_at(head, first_row + row);
      kernels_.rotate_head(op_.input(kQueries).as<float>() + query.index * plan_.depth, plan_.depth,
                           rotation_of(query.item, query.token), scale,
                           turned_by(thread) + row * plan_.depth);
      const Index position = static_cast<Index>(start_of(query.item)) + query.token;
      band.first[row] = first_seen_from(position);
      band.end[row] = attributes.causal ? position + 1 : length_;
      band.masks[row] = mask ? mask->as<float>() + query.item * steps[0] +
                                   query.query_head * steps[1] + query.token * steps[2]
                             : nullptr;
    }
  }

  void write_results(Index head, Index first_row, Gathered* gathered) const {
    const Index depth = plan_.value_depth;
    for (Index row = first_row; row < lesser(first_row + kBandRows, plan_.rows()); ++row) {
      const float factor = gathered->total_weight == 0 ? 0 : 1 / gathered->total_weight;
      kernels_.rotate_head(gathered->sum(), depth, {}, factor,
                           op_.output().as<float>() + query_at(head, row).index * depth);
      gathered += Gathered::step(depth);
    }
  }

  // For a prompt: a thread takes a band of queries through all of their spans.
  void share_bands() const {
    const Index first_span = lowest_start_ / kSpanPositions;
    const Index new_spans = divide_up(length_, kSpanPositions) - first_span;
    in_parallel(plan_.heads() * new_spans, [&](Index task, int thread) {
      append(task / new_spans, first_span + task % new_spans, thread);
    });
    const Index bands = divide_up(plan_.rows(), kBandRows);
    in_parallel(plan_.heads() * bands, [&](Index task, int thread) {
      // Later queries see more. Taking bands from both ends in turn evens out the threads' chunks.
      const Index turn = task % bands;
      const Index number = turn % 2 ? bands - 1 - turn / 2 : turn / 2;
      attend_band(task / bands, number * kBandRows, thread);
    });
  }

  void attend_band(Index head, Index first_row, int thread) const {
    QueryBand band;
    fill_band(head, first_row, thread, band);
    Gathered* so_far = gathered_by(thread);
    Gathered* latest = so_far + plan_.band_step();
    std::memset(so_far, 0, plan_.band_step() * sizeof(Gathered));
    const Index end_span = divide_up(band.end[band.rows - 1], kSpanPositions);
    for (Index span = band.first[0] / kSpanPositions; span < end_span; ++span) {
      kernels_.attend_span(keys_.tiles(head), values_.tiles(head), band, span, latest);
      kernels_.merge_span(latest, band.rows, plan_.value_depth, so_far);
    }
    write_results(head, first_row, so_far);
  }

  // For a step of decoding: each head has one band, and a thread takes one span of it.
  void share_spans() const {
    const Index step = plan_.band_step();
    auto* so_far = op_.shared_scratch<Gathered>();
    Gathered* latest = so_far + plan_.heads() * step;
    std::memset(so_far, 0, plan_.heads() * step * sizeof(Gathered));
    const Index end_span = divide_up(length_, kSpanPositions);
    for (Index first_span = first_seen_from(lowest_start_) / kSpanPositions; first_span < end_span;
         first_span += kSpansPerRound) {
      const Index spans = lesser(end_span - first_span, kSpansPerRound);
      in_parallel(plan_.heads() * spans, [&](Index task, int thread) {
        const Index head = task / spans;
        const Index span = first_span + task % spans;
        append(head, span, thread);
        QueryBand band;
        fill_band(head, 0, thread, band);
        kernels_.attend_span(keys_.tiles(head), values_.tiles(head), band, span,
                             latest + task * step);
      });
      for (Index task = 0; task < plan_.heads() * spans; ++task) {
        kernels_.merge_span(latest + task * step, plan_.rows(), plan_.value_depth,
                            so_far + task / spans * step);
      }
    }
    for (Index head = 0; head < plan_.heads(); ++head) write_results(head, 0, so_far + head * step);
  }

  Op& op_;
  const Plan& plan_;
  const Kernels& kernels_;
  Cache& keys_;
  Cache& values_;
  // Of the present.
  Index length_;
  Index lowest_start_ = 0;
  int threads_ = 1;
};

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
  EF_TRY(Attention(op, *caches[kPastKeys], *caches[kPastValues]).run());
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
