// Reductions and running totals. Neighbouring reduced axes go in one pass, from the last to the
// first.
#include <limits>

#include "ops/operands.h"
#include "scalar/arithmetic.h"
#include "scalar/convert.h"

namespace edgeflow {
namespace {

// Turns [outer, length, inner] into [outer, inner].
struct Pass {
  Index outer;
  Index length;
  Index inner;
  // By the axes and not by `inner` being 1, so that a batch of one is summed as any other.
  bool along_rows;
  Index result_offset;  // in the scratch
  Index pieces_offset;

  // A long float reduction is done in pieces, which threads can share, and then over those.
  Index piece_length() const { return along_rows ? 16384 : 128; }
  Index pieces() const { return greater(divide_up(length, piece_length()), 1); }
};

struct Plan {
  Reduction reduction;
  bool averages;
  Index terms;
  int pass_count;
  Pass passes[kMaxRank / 2];
};

// Whether the result is one of the terms.
bool picks(Reduction reduction) {
  return reduction == Reduction::kMinimum || reduction == Reduction::kMaximum;
}

Status read_axes(const Op& op, unsigned& reduced) {
  const Tensor& axes = op.input(ops::reduce_sum::kAxes);
  const int rank = op.input(0).shape.rank;
  EF_TRY(require_type(axes, EF_INT64));
  EF_REQUIRE(axes.shape.rank == 1 && axes.count() <= Index{4} * kMaxRank,
             "the axes must be a short vector");
  for (Index i = 0; i < axes.count(); ++i) {
    const int64_t axis = axes.as<int64_t>()[i];
    EF_REQUIRE(axis >= -rank && axis < rank, "{} has no axis {}", op.input(0).shape, axis);
    reduced |= 1U << (axis < 0 ? axis + rank : axis);
  }
  return {};
}

Status prepare_reduction(Op& op, Reduction reduction, bool averages) {
  const Tensor& x = op.input(0);
  EF_REQUIRE(averages ? is_float(x.type) : x.type != EF_BOOL || picks(reduction),
             "it does not take {}", name_of(x.type));
  unsigned reduced = 0;
  EF_TRY(read_axes(op, reduced));
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  *plan = {reduction, averages, 1, 0, {}};

  const Type wide = wide_type(x.type);
  int64_t scratch = wide == x.type ? 0 : int64_t{x.count()} * size_of(wide);
  Shape shape = x.shape;
  for (int end = shape.rank; end > 0; --end) {
    int first = end;
    while (first > 0 && ((reduced >> (first - 1)) & 1)) --first;
    if (first == end) continue;
    Pass& pass = plan->passes[plan->pass_count++];
    pass = {shape.product(0, first), shape.product(first, end),   shape.product(end, shape.rank),
            end == shape.rank,       static_cast<Index>(scratch), 0};
    const int64_t bytes = int64_t{pass.outer} * pass.inner * size_of(wide);
    scratch += bytes;
    pass.pieces_offset = static_cast<Index>(scratch);
    if (wide == EF_FLOAT32 && pass.pieces() > 1) scratch += bytes * pass.pieces();
    plan->terms *= pass.length;
    for (int axis = first; axis < end; ++axis) shape[axis] = 1;
    end = first + 1;
  }
  if (!plan->pass_count) op.make_view();
  op.set_work(static_cast<double>(x.count()), static_cast<double>(x.count()));
  EF_TRY(op.request_scratch(0, scratch > kMaxBytes ? kMaxBytes + 1 : static_cast<Index>(scratch)));
  return op.set_output(x.type, shape);
}

template <Reduction kReduction, bool kAverages = false>
Status prepare(Op& op) {
  return prepare_reduction(op, kReduction, kAverages);
}

// The result of no terms, within the range of the narrow `type`.
template <typename T>
T neutral(Reduction reduction, Type type) {
  if (!picks(reduction)) return reduction == Reduction::kProduct;
  const double bound =
      std::numeric_limits<double>::infinity() * (reduction == Reduction::kMinimum ? 1 : -1);
  if (type == EF_BOOL) return bound > 0;
  int64_t narrow = 0;
  T result = 0;
  convert(&bound, EF_FLOAT64, 1, &narrow, type, 1);
  convert(&narrow, type, 1, &result, wide_type(type), 1);
  return result;
}

template <typename T>
void reduce(const Op& op, Reduction reduction, const Pass& pass, const T* from, T* to) {
  const T start = neutral<T>(reduction, op.output().type);
  for (Index block = 0; block < pass.outer; ++block, to += pass.inner) {
    for (Index i = 0; i < pass.inner; ++i) to[i] = start;
    for (Index row = 0; row < pass.length; ++row, from += pass.inner) {
      for (Index i = 0; i < pass.inner; ++i) to[i] = combine(reduction, to[i], from[i]);
    }
  }
}

// Turns [outer, length, inner] into [outer, pieces, inner].
void reduce_pieces(const Op& op, Reduction reduction, const Pass& pass, Index pieces,
                   const float* from, float* to) {
  if (pass.along_rows && pieces == 1) {
    op.parallel(pass.outer, [&](Index begin, Index end, int /*thread*/) {
      op.kernels().reduce_rows(reduction, from + begin * pass.length, end - begin, pass.length,
                               to + begin);
    });
    return;
  }
  constexpr Index kStrip = 256;
  const Index strips = divide_up(pass.inner, kStrip);
  const Index most = pieces > 1 ? pass.piece_length() : pass.length;
  op.parallel(pass.outer * pieces * strips, [&](Index begin, Index end, int /*thread*/) {
    for (Index i = begin; i < end; ++i) {
      const Index block = i / strips;
      const Index column = i % strips * kStrip;
      const Index first = block % pieces * most;
      const Index length = lesser(most, pass.length - first);
      const float* source = from + (block / pieces * pass.length + first) * pass.inner + column;
      float* target = to + block * pass.inner + column;
      if (pass.along_rows) {
        op.kernels().reduce_rows(reduction, source, 1, length, target);
      } else {
        op.kernels().reduce_columns(reduction, source, length, pass.inner,
                                    lesser(pass.inner - column, kStrip), target);
      }
    }
  });
}

void reduce(const Op& op, Reduction reduction, Pass pass, const float* from, float* to) {
  if (pass.pieces() > 1) {
    auto* partial = reinterpret_cast<float*>(op.shared_scratch<char>() + pass.pieces_offset);
    reduce_pieces(op, reduction, pass, pass.pieces(), from, partial);
    from = partial;
    pass.length = pass.pieces();
  }
  reduce_pieces(op, reduction, pass, 1, from, to);
}

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  const Tensor& x = op.input(0);
  const Type wide = wide_type(x.type);
  char* scratch = op.shared_scratch<char>();
  if (wide != x.type) convert(x.data, x.type, 1, scratch, wide, x.count());
  with_wide_type(wide, [&](auto zero) {
    using T = decltype(zero);
    T* values = wide == x.type ? x.as<T>() : reinterpret_cast<T*>(scratch);
    for (int i = 0; i < plan.pass_count; ++i) {
      T* result = reinterpret_cast<T*>(scratch + plan.passes[i].result_offset);
      reduce(op, plan.reduction, plan.passes[i], static_cast<const T*>(values), result);
      values = result;
    }
    const Index count = op.output().count();
    if constexpr (std::is_floating_point_v<T>) {
      const auto terms = static_cast<T>(plan.terms);
      for (Index i = 0, end = plan.averages ? count : 0; i < end; ++i) values[i] /= terms;
    }
    convert(values, wide, 1, op.output().data, x.type, count);
  });
  return {};
}

Status prepare_cumulate(Op& op) {
  const Tensor& x = op.input(0);
  EF_TRY(require_rank(x, 1));
  op.set_work(static_cast<double>(x.count()), 8.0 * static_cast<double>(x.count()));
  EF_TRY(op.request_scratch(capped_product(x.shape.last(), 8)));
  return op.set_output(x.type, x.shape);
}

Status run_cumulate(Op& op) {
  const Tensor& x = op.input(0);
  const bool product = op.attributes<ops::cumulate::Attributes>().product;
  const Reduction reduction = product ? Reduction::kProduct : Reduction::kSum;
  const Type wide = wide_type(x.type);
  const Index length = x.shape.last();
  op.parallel(x.count() / length, [&](Index begin, Index end, int thread) {
    for (Index row = begin; row < end; ++row) {
      const Index offset = row * length * size_of(x.type);
      convert(x.as<char>() + offset, x.type, 1, op.scratch<char>(thread), wide, length);
      with_wide_type(wide, [&](auto zero) {
        auto* totals = op.scratch<decltype(zero)>(thread);
        for (Index i = 1; i < length; ++i) totals[i] = combine(reduction, totals[i - 1], totals[i]);
      });
      convert(op.scratch<char>(thread), wide, 1, op.output().as<char>() + offset, x.type, length);
    }
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(reduce_sum, prepare<Reduction::kSum>, run);
EF_DEFINE_OP(reduce_mean, prepare<Reduction::kSum, true>, run);
EF_DEFINE_OP(reduce_product, prepare<Reduction::kProduct>, run);
EF_DEFINE_OP(reduce_min, prepare<Reduction::kMinimum>, run);
EF_DEFINE_OP(reduce_max, prepare<Reduction::kMaximum>, run);
EF_DEFINE_OP(cumulate, prepare_cumulate, run_cumulate);

}  // namespace edgeflow
