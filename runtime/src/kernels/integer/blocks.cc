#include "kernels/integer/blocks.h"

#include "kernels/integer/block_weights.h"

#if defined(EF_NEON_LOOPS)
#include "kernels/neon/i8mm_blocks.h"
#endif

namespace edgeflow::EF_ISA {
namespace {

// Fewer rows read the weights as they are packed, in tiles of kPackedRows and then alone. More
// share an unpacked strip.
constexpr Index kFewestSharingRows = 24;
constexpr int kPackedRows = lesser(tuning::kBlockRows, 4);
// A lone row reads whole panels, so that it walks straight through memory.
constexpr int kRowVectors = tuning::kSpecializes ? kPanelWidth / kWidth : 1;

EF_INLINE bool shares_strips(Index rows) {
  return tuning::kSpecializes && rows >= kFewestSharingRows;
}

template <int kRows, int kVectors>
struct Sums {
  F at[kRows][kVectors];
};

// Adds the products of one group, which `groups` points to in each row.
template <typename Dot, int kRows, typename Strip>
EF_INLINE void add_group(const Group* const (&groups)[kRows], const Strip& strip,
                         bool has_zero_points, Sums<kRows, Strip::kVectors>& sums) {
  constexpr int kVectors = Strip::kVectors;
  constexpr int kPlanes = Strip::kPlanes;
  I partials[kRows][kVectors][kPlanes] = {};
  EF_UNROLL for (int r = 0; r < kRows; ++r) {
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      partials[r][v][0] = Dot::start(groups[r]->correction);
    }
  }
  EF_UNROLL for (int quad = 0; quad < kGroupQuads; ++quad) {
    EF_UNROLL for (int r = 0; r < kRows; ++r) {
      const RepeatedWord x = splat_word(groups[r]->values + 4 * quad);
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        EF_UNROLL for (int plane = 0; plane < kPlanes; ++plane) {
          partials[r][v][plane] = Dot::add(partials[r][v][plane], strip.quad(v, plane, quad), x);
        }
      }
    }
  }

  // The integers are exact, so every instruction set reaches this point with the same ones.
  const auto add_scaled = [&](auto with_zero_points) EF_LAMBDA {
    EF_UNROLL for (int r = 0; r < kRows; ++r) {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        I total = Dot::total(partials[r][v][0], groups[r]->correction);
        if constexpr (kPlanes == 2) total += 16 * Dot::total(partials[r][v][1], 0);
        F whole = to_float(total);
        if (with_zero_points) whole = fma(-strip.zero_point(v), splat(groups[r]->sum), whole);
        sums.at[r][v] = fma(whole, strip.scale(v) * groups[r]->scale, sums.at[r][v]);
      }
    }
  };
  if (has_zero_points) {
    add_scaled(std::true_type{});
  } else {
    add_scaled(std::false_type{});
  }
}

// Adds `count` groups of each row, and calls fetch(strip) before each.
template <typename Dot, int kRows, typename Strip, typename Fetch>
EF_INLINE void add_groups(const Group* (&groups)[kRows], Index count, Strip& strip,
                          bool has_zero_points, Sums<kRows, Strip::kVectors>& sums,
                          const Fetch& fetch) {
  for (Index group = 0; group < count; ++group) {
    fetch(strip);
    add_group<Dot>(groups, strip, has_zero_points, sums);
    strip.next_group();
    EF_UNROLL for (int r = 0; r < kRows; ++r) groups[r] += 1;
  }
}

#if defined(EF_NEON_LOOPS)
template <typename Dot, int kRows, typename Fetch>
EF_INLINE void add_groups(const Group* (&groups)[kRows], Index count, I8mmStrip& strip,
                          bool has_zero_points, Sums<kRows, I8mmStrip::kVectors>& sums,
                          const Fetch& fetch) {
  if (has_zero_points) return strip.add_groups<true>(groups, count, sums.at, fetch);
  strip.add_groups<false>(groups, count, sums.at, fetch);
}
#endif

// The sums, from the bias on, of up to kRows rows and the strip that starts at `column`.
// `fetch(strip)` is called before each group.
template <typename Dot, int kRows, typename Strip, typename Fetch>
EF_INLINE Sums<kRows, Strip::kVectors> sum_tile(const BlockProduct& product, Index row, Index rows,
                                                Index column, Strip strip, const Fetch& fetch) {
  const Index count = product.weights.depth / kGroupSize;
  const bool has_zero_points = product.weights.zero_points;
  const Group* groups[kRows];
  // Rows beyond the last repeat it.
  EF_UNROLL for (int r = 0; r < kRows; ++r) {
    groups[r] = product.left + (row + lesser(r, rows - 1)) * count;
  }
  Sums<kRows, Strip::kVectors> sums;
  EF_UNROLL for (int v = 0; v < Strip::kVectors; ++v, column += kWidth) {
    const Index end = product.weights.columns;
    const F bias = column < end ? bias_at(product.epilogue, column, end) : zero();
    EF_UNROLL for (int r = 0; r < kRows; ++r) sums.at[r][v] = bias;
  }
  add_groups<Dot>(groups, count, strip, has_zero_points, sums, fetch);
  return sums;
}

// Computes and stores the tile at `row` and `column`, as far as `rows` and `end_column` reach.
// sum(half) gives its sums in the first half of a gated product's weights, or in the second.
template <int kRows, int kVectors, typename Sum>
EF_INLINE void finish_tile(const BlockProduct& product, Index row, Index rows, Index column,
                           Index end_column, const Sum& sum) {
  Sums<kRows, kVectors> halves[2];
  for (int half = 0; half <= int{product.gated}; ++half) halves[half] = sum(half);

  const Activation& activation = product.epilogue.activation;
  const Index columns = lesser(end_column - column, kVectors * kWidth);
  const Index first = row * product.out_step + column;
  if (product.gated) {
    auto* gates = reinterpret_cast<float*>(halves[0].at);
    activate(activation, gates, gates, 1, rows * kVectors * kWidth, 0);
  }
  for (Index r = 0; r < rows; ++r) {
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      if (v * kWidth >= columns) break;
      const F y = product.gated ? halves[0].at[r][v] * halves[1].at[r][v] : halves[0].at[r][v];
      store_with_residual(y, product.epilogue, first + r * product.out_step + v * kWidth,
                          lesser(columns - v * kWidth, kWidth), product.out);
    }
  }
  if (product.gated || activation.kind == ActivationKind::kNone) return;
  activate(activation, product.out + first, product.out + first, rows, columns, product.out_step);
}

// Where the weights of a result's column are, in that half of a gated product's.
EF_INLINE Index column_in(const BlockProduct& product, int half, Index column) {
  return half * product.out_step + column;
}

// One tile, on the weights as they are packed.
template <typename Dot, int kRows, typename Packed>
EF_INLINE void multiply_packed(const BlockProduct& product, Index row, Index rows, Index column,
                               Index end_column) {
  const auto fetch = [](const Packed& strip) EF_LAMBDA { strip.fetch_ahead(); };
  finish_tile<kRows, Packed::kVectors>(
      product, row, rows, column, end_column, [&](int half) EF_LAMBDA {
        const Index at = column_in(product, half, column);
        return sum_tile<Dot, kRows>(product, row, rows, at, Packed(product.weights, at), fetch);
      });
}

template <typename Dot, int kBits>
void multiply_few_rows(const BlockProduct& product, Index first_row, Index end_row,
                       Index first_column, Index end_column) {
  using TileStrip = PackedStrip<Dot, kBits, tile_vectors(planes_for<Dot>(kBits))>;
  using RowStrip = PackedStrip<Dot, kBits, kRowVectors>;
  constexpr Index kTileColumns = Index{TileStrip::kVectors} * kWidth;
  constexpr Index kRowColumns = Index{RowStrip::kVectors} * kWidth;
  constexpr Index kColumns = greater(kTileColumns, kRowColumns);
  for (Index first = first_column; first < end_column; first += kColumns) {
    const Index end = lesser(first + kColumns, end_column);
    Index row = first_row;
    for (; tuning::kSpecializes && end_row - row > kPackedRows / 2; row += kPackedRows) {
      const Index rows = lesser(end_row - row, kPackedRows);
      for (Index column = first; column < end; column += kTileColumns) {
        multiply_packed<Dot, kPackedRows, TileStrip>(product, row, rows, column, end);
      }
    }
    for (; row < end_row; ++row) {
      for (Index column = first; column < end; column += kRowColumns) {
        multiply_packed<Dot, 1, RowStrip>(product, row, 1, column, end);
      }
    }
  }
}

// While a strip is multiplied, the packed weights of the next one are fetched in small steps.
class NextStrip {
 public:
  NextStrip() = default;
  EF_INLINE NextStrip(const CompressedWeights& weights, Index column, Index columns)
      : start_(weights.data),
        next_(column / kPanelWidth * weights.panel_bytes()),
        end_(divide_up(column + columns, kPanelWidth) * weights.panel_bytes()) {}

  EF_INLINE void fetch_some() {
    if (!tuning::kPrefetchesCompressed || next_ >= end_) return;
    prefetch(start_, next_);
    prefetch(start_, next_ + kCacheLine);
    next_ += 2 * kCacheLine;
  }

 private:
  const uint8_t* start_ = nullptr;
  Index next_ = 0;
  Index end_ = 0;
};

template <typename Dot, typename Unpacked>
void multiply_unpacked(const BlockProduct& product, Index first_row, Index end_row, Index column,
                       Index end_column, const typename Unpacked::GroupWeights* unpacked) {
  constexpr int kRows = Unpacked::kRows;
  constexpr Index kColumns = Index{Unpacked::kVectors} * kWidth;
  const Index groups = product.weights.depth / kGroupSize;
  NextStrip next[2];
  for (int half = 0; half <= int{product.gated}; ++half) {
    next[half] = NextStrip(product.weights, column_in(product, half, column + kColumns), kColumns);
  }
  for (Index row = first_row; row < end_row; row += kRows) {
    const Index rows = lesser(end_row - row, kRows);
    const auto sum = [&](int half) EF_LAMBDA {
      return sum_tile<Dot, kRows>(product, row, rows, column_in(product, half, column),
                                  Unpacked(unpacked + half * groups),
                                  [&](const Unpacked&) EF_LAMBDA { next[half].fetch_some(); });
    };
    finish_tile<kRows, Unpacked::kVectors>(product, row, rows, column, end_column, sum);
  }
}

template <typename Dot, int kBits, typename Unpacked>
void share_strips(const BlockProduct& product, Index first_row, Index end_row, Index first_column,
                  Index end_column, void* scratch) {
  using Packed = PackedStrip<Dot, kBits, Unpacked::kVectors>;
  auto* unpacked = static_cast<typename Unpacked::GroupWeights*>(scratch);
  const Index groups = product.weights.depth / kGroupSize;
  for (Index column = first_column; column < end_column; column += Packed::kVectors * kWidth) {
    for (int half = 0; half <= int{product.gated}; ++half) {
      Unpacked::template unpack<Packed>(product.weights, column_in(product, half, column),
                                        unpacked + half * groups);
    }
    multiply_unpacked<Dot, Unpacked>(product, first_row, end_row, column, end_column, unpacked);
  }
}

template <typename Dot, int kBits>
void multiply_with(const BlockProduct& product, Index first_row, Index end_row, Index first_column,
                   Index end_column, void* scratch) {
  if (!shares_strips(end_row - first_row)) {
    return multiply_few_rows<Dot, kBits>(product, first_row, end_row, first_column, end_column);
  }
  auto multiply = share_strips<Dot, kBits, UnpackedStrip<planes_for<Dot>(kBits)>>;
#if defined(EF_NEON_LOOPS)
  if constexpr (Dot::kSigned) {
    if (has_i8mm()) multiply = share_strips<Dot, kBits, I8mmStrip>;
  }
#endif
  multiply(product, first_row, end_row, first_column, end_column, scratch);
}

}  // namespace

Index unpacked_bytes(const BlockProduct& product, Index rows) {
  if (!shares_strips(rows)) return 0;
  // Two planes take no more room than one, since their strip is half as wide.
#if defined(EF_NEON_LOOPS)
  const Index group_bytes = sizeof(I8mmStrip::GroupWeights);  // the largest
#else
  const Index group_bytes = sizeof(UnpackedStrip<1>::GroupWeights);
#endif
  return capped_product(product.weights.depth / kGroupSize, group_bytes, product.gated ? 2 : 1);
}

void multiply_blocks(const BlockProduct& product, Index first_row, Index end_row,
                     Index first_column, Index end_column, void* scratch) {
  with_best_dot([&](auto dot) {
    using Dot = decltype(dot);
    const bool narrow = product.weights.format == CompressedWeights::kInt4;
    const auto multiply = narrow ? multiply_with<Dot, 4> : multiply_with<Dot, 8>;
    multiply(product, first_row, end_row, first_column, end_column, scratch);
  });
}

}  // namespace edgeflow::EF_ISA
