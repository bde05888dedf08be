// Sharing a run of `cached_attention` among the threads. kernels/attention.h has the arithmetic.
#include <cstring>

#include "ops/cached_attention.h"

namespace edgeflow::ops::cached_attention {
namespace {

// One head's rows lie far apart, so the processor does not foresee them.
EF_INLINE void prefetch(const float* row, Index count) {
  for (Index i = 0; i < count; i += kCacheLine / sizeof(float)) __builtin_prefetch(row + i);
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

  void store(const float* from, const Cache& cache, Index head, Index position) const {
    const Index depth = cache.tensor().shape.last();
    const Index step = cache.feature_step();
    char* to = cache.features(head, position);
    if (cache.tensor().type == EF_FLOAT16) {
      kernels_.narrow_float16(from, depth, reinterpret_cast<uint16_t*>(to), step);
    } else {
      for (Index i = 0; i < depth; ++i) reinterpret_cast<float*>(to)[i * step] = from[i];
    }
  }

  // Writes those of a head's new positions that are in the span: its tokens, and then any zeros.
  void append(Index head, Index span, int thread) const {
    constexpr Index kTokensAhead = 8;
    const Index item = head / plan_.shared_heads;
    const auto start = static_cast<Index>(start_of(item));
    const auto new_row = [&](Index operand, Index token) {
      const Tensor& tensor = op_.input(operand);
      const Index row = (item * plan_.tokens + token) * plan_.shared_heads;
      return tensor.as<float>() + (row + head % plan_.shared_heads) * tensor.shape.last();
    };
    float* turned = turned_by(thread);
    const Index end = lesser((span + 1) * kSpanPositions, length_);
    Index position = greater(span * kSpanPositions, start);
    for (; position < lesser(start + plan_.tokens, end); ++position) {
      const Index token = position - start;
      if (token + kTokensAhead < plan_.tokens) {
        prefetch(new_row(kKeys, token + kTokensAhead), plan_.depth);
        prefetch(new_row(kValues, token + kTokensAhead), plan_.value_depth);
      }
      kernels_.rotate_head(new_row(kKeys, token), plan_.depth, rotation_of(item, token), 1, turned);
      store(turned, keys_, head, position);
      store(new_row(kValues, token), values_, head, position);
    }
    for (; position < end; ++position) {
      std::memset(turned, 0, greater(plan_.depth, plan_.value_depth) * sizeof(float));
      store(turned, keys_, head, position);
      store(turned, values_, head, position);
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
    // Later queries see more. Taking bands from both ends in turn evens out the threads' chunks.
    const auto first_row_of = [=](Index task) {
      const Index turn = task % bands;
      return (turn % 2 ? bands - 1 - turn / 2 : turn / 2) * kBandRows;
    };
    const Index tasks = plan_.heads() * bands;
    in_parallel(tasks, [&](Index task, int thread) {
      if (task + 1 < tasks) prefetch_band((task + 1) / bands, first_row_of(task + 1));
      attend_band(task / bands, first_row_of(task), thread);
    });
  }

  // Inlined, since GCC drops a call that does nothing but prefetch.
  EF_INLINE void prefetch_band(Index head, Index first_row) const {
    for (Index row = first_row; row < lesser(first_row + kBandRows, plan_.rows()); ++row) {
      const Index index = query_at(head, row).index;
      prefetch(op_.input(kQueries).as<float>() + index * plan_.depth, plan_.depth);
    }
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

}  // namespace

Status append_and_attend(Op& op, Cache& keys, Cache& values) {
  return Attention(op, keys, values).run();
}

}  // namespace edgeflow::ops::cached_attention
