#include "kernels/reduction.h"

#include "simd/lanes.h"

namespace edgeflow::EF_ISA {
namespace {

// The most terms in one chain. Pieces are combined in a balanced tree.
constexpr Index kChain = 256;

template <typename Visit>
EF_INLINE void with_combiner(Reduction reduction, const Visit& visit) {
  switch (reduction) {
    case Reduction::kSum:
      return visit(Sum{});
    case Reduction::kProduct:
      return visit(Product{});
    case Reduction::kMinimum:
      return visit(Least{});
    case Reduction::kMaximum:
      return visit(Greatest{});
  }
}

template <typename Combine>
float reduce_one_row(const float* from, Index length) {
  if (length > kChain * kLanes) {
    const Index half = round_up(length / 2, kChain * kLanes);
    return Combine{}(reduce_one_row<Combine>(from, half),
                     reduce_one_row<Combine>(from + half, length - half));
  }
  return reduce_row(length, Combine{},
                    [&](Index i, auto lanes) EF_LAMBDA { return lanes.load(from + i); });
}

// A few vectors go down the rows side by side, to hide the latency of each step.
constexpr int kSideBySide = 4;
constexpr Index kStrip = Index{kSideBySide} * kWidth;

template <typename Combine>
void reduce_strip(const float* from, Index length, Index step, Index columns, float* out) {
  if (length > kChain) {
    const Index half = round_up(length / 2, kChain);
    float second[kStrip];
    reduce_strip<Combine>(from, half, step, columns, out);
    reduce_strip<Combine>(from + half * step, length - half, step, columns, second);
    for (Index i = 0; i < columns; ++i) out[i] = Combine{}(out[i], second[i]);
    return;
  }
  F totals[kSideBySide];
  Index counts[kSideBySide];
  EF_UNROLL for (int v = 0; v < kSideBySide; ++v) {
    totals[v] = splat(Combine::kNeutral);
    counts[v] = clamped(columns - v * kWidth, 0, kWidth);
  }
  for (Index row = 0; row < length; ++row, from += step) {
    EF_UNROLL for (int v = 0; v < kSideBySide; ++v) {
      if (counts[v]) totals[v] = Combine{}(totals[v], load_first(from + v * kWidth, counts[v]));
    }
  }
  EF_UNROLL for (int v = 0; v < kSideBySide; ++v) {
    if (counts[v]) store_first(out + v * kWidth, totals[v], counts[v]);
  }
}

}  // namespace

void reduce_rows(Reduction reduction, const float* from, Index rows, Index length, float* out) {
  with_combiner(reduction, [&](auto combine) {
    for (Index row = 0; row < rows; ++row) {
      out[row] = reduce_one_row<decltype(combine)>(from + row * length, length);
    }
  });
}

void reduce_columns(Reduction reduction, const float* from, Index length, Index step, Index columns,
                    float* out) {
  with_combiner(reduction, [&](auto combine) {
    for (Index at = 0; at < columns; at += kStrip) {
      reduce_strip<decltype(combine)>(from + at, length, step, lesser(columns - at, kStrip),
                                      out + at);
    }
  });
}

void add_products(const float* a, Index a_step, const float* b, Index rows, Index columns,
                  float* totals) {
  Index at = 0;
  for (; at + kStrip <= columns; at += kStrip) {
    F sums[kSideBySide];
    EF_UNROLL for (int v = 0; v < kSideBySide; ++v) sums[v] = load(totals + at + v * kWidth);
    for (Index row = 0; row < rows; ++row) {
      EF_UNROLL for (int v = 0; v < kSideBySide; ++v) {
        const Index column = at + v * kWidth;
        sums[v] = fma(load(a + row * a_step + column), load(b + row * columns + column), sums[v]);
      }
    }
    EF_UNROLL for (int v = 0; v < kSideBySide; ++v) store(totals + at + v * kWidth, sums[v]);
  }
  each_vector(columns - at, [&](Index i, auto lanes) EF_LAMBDA {
    F sum = lanes.load(totals + at + i);
    for (Index row = 0; row < rows; ++row) {
      sum = fma(lanes.load(a + row * a_step + at + i), lanes.load(b + row * columns + at + i), sum);
    }
    lanes.store(totals + at + i, sum);
  });
}

void blend_rows(const float* from, Index row_count, const int64_t* rows, const float* weights,
                Index taps, Index count, Index columns, float* out) {
  const auto row_of = [&](Index tap) EF_LAMBDA {
    return from + (static_cast<Index>(rows[tap]) + (rows[tap] < 0 ? row_count : 0)) * columns;
  };
  for (; count > 0; --count, rows += taps, weights += taps, out += columns) {
    if (taps == 2) {
      const float* const sources[] = {row_of(0), row_of(1)};
      const F shares[] = {splat(weights[0]), splat(weights[1])};
      each_vector(columns, [&](Index i, auto lanes) EF_LAMBDA {
        const F first = fma(shares[0], lanes.load(sources[0] + i), zero());
        lanes.store(out + i, fma(shares[1], lanes.load(sources[1] + i), first));
      });
      continue;
    }
    each_vector(columns, [&](Index i, auto lanes) EF_LAMBDA {
      F sum = zero();
      for (Index t = 0; t < taps; ++t) sum = fma(splat(weights[t]), lanes.load(row_of(t) + i), sum);
      lanes.store(out + i, sum);
    });
  }
}

}  // namespace edgeflow::EF_ISA
