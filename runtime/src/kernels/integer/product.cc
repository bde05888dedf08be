#include "kernels/integer/product.h"

#include <type_traits>

#include "kernels/integer/fewer_multiplies.h"
#include "kernels/integer/lone_row.h"
#include "kernels/integer/paired_quads.h"
#include "kernels/integer/results.h"
#include "kernels/tile_columns.h"

#if defined(EF_NEON_LOOPS)
#include "kernels/neon/byte_products.h"
#elif defined(__wasm__)
#include "kernels/wasm/pair_run_loop.h"
#endif

namespace edgeflow::EF_ISA {
namespace {

// A loop is made for one strip, and then `sum` gives the sums of any tile of it. This one is the
// plain dot product. Others are in fewer_multiplies.h, lone_row.h and paired_quads.h.
template <typename Dot, int kVectors>
class DotLoop {
 public:
  static constexpr int kMostRows = Dot::rows_for(kVectors);

  EF_INLINE explicit DotLoop(const Strip& strip) {
    if constexpr (Dot::kDepth == 2) {
      if (strip.product.rows > 1) widen_weights<Dot, kVectors>(strip);
    }
  }

  template <int kRows>
  EF_INLINE void sum(const Strip& strip, Index row, Index tile,
                     I (&totals)[kRows * kVectors]) const {
    constexpr int kWords = 4 / Dot::kDepth;
    const IntegerProduct& product = strip.product;
    const int32_t* const end = product.quad_offsets + product.quads;
    const uint8_t* rows[kRows];
    EF_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = strip.left_row(row + r);
    typename Dot::Sum sums[kRows * kVectors];
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      const I start = strip.start(v);
      EF_UNROLL for (int r = 0; r < kRows; ++r) sums[r * kVectors + v] = Dot::start(start);
    }

    WeightCursor<kVectors> quad(strip);
    const int8_t* wide = product.scratch;
    const Index ahead = quad.distance_for(tile);
    for (const int32_t* offset = product.quad_offsets; offset < end; ++offset, quad.advance()) {
      const Index at = *offset;
      if constexpr (tuning::kPrefetchesInTiles && kRows > 1) quad.fetch(ahead);
      EF_UNROLL for (int word = 0; word < kWords; ++word) {
        I weights[kVectors];
        EF_UNROLL for (int v = 0; v < kVectors; ++v) {
          if constexpr (kWords == 1) {
            weights[v] = quad[v];
          } else if constexpr (kRows == 1) {
            I pairs[2];
            Dot::widen(quad[v], pairs[0], pairs[1]);
            weights[v] = pairs[word];
          } else {
            weights[v] = load_bytes(wide);
            wide += kBytes;
          }
        }
        EF_UNROLL for (int r = 0; r < kRows; ++r) {
          const RepeatedWord x = splat_word(rows[r] + at + 4 * word);
          if constexpr (kHasShortcuts && kWords == 2 && kVectors == 2) {
            Dot::add_to_both(sums + 2 * r, x, weights);
            continue;
          }
          EF_UNROLL for (int v = 0; v < kVectors; ++v) {
            sums[r * kVectors + v] = Dot::add(sums[r * kVectors + v], x, weights[v]);
          }
        }
      }
    }
    EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) totals[i] = Dot::total(sums[i]);
  }
};

// Computes tiles from `row` on while they fit, and gives the row after them.
template <int kRows, int kVectors, typename Loop>
[[gnu::noinline]] Index multiply_tiles(const Strip& strip, const Loop& loop, Index row) {
  const IntegerProduct& product = strip.product;
  // `finish` takes a few small tiles at once, to repay its setting up.
  constexpr int kHeldRows =
      kRows * (tuning::kSpecializes && kRows >= 4 ? 32 / (kRows * kVectors) : 1);
  I totals[kHeldRows * kVectors];
  Index unfinished = row;
  for (Index tile = row / kRows; row + kRows <= product.rows; row += kRows, ++tile) {
    I sums[kRows * kVectors];
    loop.template sum<kRows>(strip, row, tile, sums);
    if (strip.finish) {
      I* to = totals + (row - unfinished) * kVectors;
      EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) to[i] = sums[i];
      const Index rows_held = row + kRows - unfinished;
      if (rows_held < kHeldRows && row + 2 * kRows <= product.rows) continue;
      strip.finish(strip, totals, unfinished, rows_held);
      unfinished += rows_held;
      continue;
    }
    I values[kRows * kVectors];
    EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      values[i] = nearest(to_float(sums[i]) * strip.scales[i % kVectors]);
    }
    store_rows<kRows, kVectors>(values, Narrower(product.bytes.range),
                                product.bytes.out + strip.place(row), product.out_step,
                                strip.columns);
  }
  return row;
}

#if defined(EF_NEON_LOOPS)
// Computes whole tiles by a loop for this core, if there is one, and gives the row after them.
template <typename Dot, int kVectors>
Index multiply_arm_tiles(const Strip& strip) {
  const IntegerProduct& product = strip.product;
  if constexpr (Dot::kDepth == 4 && kVectors > 1) {
    if (suits_i8mm(product, product.rows) && quads_lie_in_pairs(product)) {
      return multiply_tiles<kArmTileRows, kVectors>(strip, I8mmLoop<kVectors>(strip), 0);
    }
  }
  if constexpr (has_in_order_loop(kArmTileRows, kVectors)) {
    if (product.rows < kArmTileRows) return 0;
    const CoreKind core = recent_core_kind();
    if (Dot::kDepth == 2 && core == CoreKind::kCortexA53) {
      return multiply_tiles<kArmTileRows, kVectors>(strip, CortexA53Loop(), 0);
    }
    if (Dot::kDepth == 4 && core == CoreKind::kCortexA55 && quads_lie_in_pairs(product)) {
      return multiply_tiles<kArmTileRows, kVectors>(strip, CortexA55Loop(), 0);
    }
  }
  return 0;
}
#endif

template <int kVectors, typename Loop>
void multiply_rows(const Strip& strip, const Loop& loop, Index row = 0) {
  constexpr int kRows = Loop::kMostRows;
  const Index rows = strip.product.rows;
  if (row + kRows <= rows) row = multiply_tiles<kRows, kVectors>(strip, loop, row);
  if constexpr (kRows > 4) {
    if (row + 4 <= rows) row = multiply_tiles<4, kVectors>(strip, loop, row);
  }
  if constexpr (kRows > 2) {
    if (row + 2 <= rows) row = multiply_tiles<2, kVectors>(strip, loop, row);
  }
  if constexpr (kRows > 1) {
    if (row < rows) multiply_tiles<1, kVectors>(strip, loop, row);
  }
}

template <typename Dot, int kVectors>
void multiply_strip(const Strip& strip, Shortcut shortcut) {
#if defined(__wasm__)
  if constexpr (Dot::kDepth == 2) {
    if (strip.product.rows > 1) return multiply_rows<kVectors>(strip, PairRunLoop<kVectors>(strip));
    multiply_tiles<1, kVectors>(strip, DotLoop<Dot, kVectors>(strip), 0);
    return;
  }
#endif
  if constexpr (kHasShortcuts && Dot::kDepth == 4) {
    if (shortcut == Shortcut::kShortSums) {
      const ShortSumLoop<Dot, kVectors> loop(strip);
      if (loop.has_long_runs()) return multiply_rows<kVectors>(strip, loop);
    }
  } else if constexpr (kHasShortcuts) {
    if (shortcut == Shortcut::kNibbles)
      return multiply_rows<kVectors>(strip, NibbleLoop<kVectors>());
  }
  constexpr bool kHasNarrowLoops = tuning::kNarrowLoops && Dot::kDepth == 4 && !QuadDot::kSaturates;
  if constexpr (kHasNarrowLoops && kVectors <= 2) {
    if (strip.product.rows == 1) {
      multiply_tiles<1, kVectors>(strip, LoneRowLoop<Dot, kVectors>(), 0);
      return;
    }
  }
  const DotLoop<Dot, kVectors> loop(strip);
  Index row = 0;
  if constexpr (kHasNarrowLoops && kWidth == kPanelWidth && kVectors == 1) {
    using Paired = PairedQuadLoop<Dot>;
    if (Paired::suits(strip.product))
      row = multiply_tiles<Paired::kMostRows, 1>(strip, Paired(), 0);
  }
#if defined(EF_NEON_LOOPS)
  row = multiply_arm_tiles<Dot, kVectors>(strip);
#endif
  multiply_rows<kVectors>(strip, loop, row);
}

// Without variants there is only the widest tile, which keeps a microcontroller's code small.
template <typename Dot>
constexpr int kLeastVectors = tuning::kSpecializes ? 1 : Dot::kMostVectors;

template <typename Dot, int kVectors>
void multiply_columns(const IntegerProduct& product, Index column, Index columns,
                      Shortcut shortcut) {
  if constexpr (kVectors > kLeastVectors<Dot>) {
    if (columns <= Index{kVectors - 1} * kWidth) {
      return multiply_columns<Dot, kVectors - 1>(product, column, columns, shortcut);
    }
  }
  const int8_t* weights = product.weights + column / kPanelWidth * product.quads * kQuadBytes +
                          column % kPanelWidth * 4;
  const Index quad_step = 4 * panel_width(column + columns - 1, product.out_step);
  Strip strip = {product, column, columns, weights, quad_step, nullptr, nullptr, {}};
  if (product.floats.out) {
    strip.finish = finish_floats<kVectors>;
  } else {
    strip.starts = product.column_terms + column;
    if (product.bytes.residual || product.weight_zero_points) strip.finish = finish_bytes<kVectors>;
  }
  for (int v = 0; v * kWidth < columns; ++v) {
    strip.scales[v] =
        load_first(product.scales + column + v * kWidth, lanes_of<kVectors>(columns, v));
  }
  multiply_strip<Dot, kVectors>(strip, shortcut);
}

// Sums each row of the left operand, by multiplying it by a column of ones. That column is a
// single quad, which is read again and again.
template <typename Dot>
void sum_rows(const IntegerProduct& product) {
  constexpr int kVectors = kLeastVectors<Dot>;
  int8_t ones[kQuadBytes];
  std::memset(ones, 1, sizeof(ones));
  const Finish keep = [](const Strip& strip, I* sums, Index row, Index rows) {
    for (Index r = 0; r < rows; ++r) {
      std::memcpy(strip.product.row_sums + row + r, sums + r * kVectors, sizeof(int32_t));
    }
  };
  multiply_strip<Dot, kVectors>({product, 0, 1, ones, 0, nullptr, keep, {}}, Shortcut::kNone);
}

template <typename Dot>
void multiply_with(const IntegerProduct& product, Index column, Index end_column) {
  if (product.weight_zero_points) sum_rows<Dot>(product);
  const Shortcut shortcut = prepare_shortcut<Dot>(product);
  while (column < end_column) {
    const Index columns = next_tile_columns(end_column - column, Dot::kMostVectors);
    multiply_columns<Dot, Dot::kMostVectors>(product, column, columns, shortcut);
    column += columns;
  }
}

}  // namespace

void multiply_integers(const IntegerProduct& product, Index first_column, Index end_column) {
  // Where quads are always there and exact, as with VNNI, pairs serve only Winograd.
  using WideDot =
      std::conditional_t<QuadDot::kAlwaysAvailable && !QuadDot::kSaturates, QuadDot, PairDot>;
  if (product.encoding == Encoding::kWide) {
    multiply_with<WideDot>(product, first_column, end_column);
  } else {
    multiply_with<QuadDot>(product, first_column, end_column);
  }
}

Index product_scratch_bytes(const IntegerProduct& product, Index rows, Index columns) {
#if defined(EF_NEON_LOOPS)
  if (suits_i8mm(product, rows)) return product.quads * kQuadBytes;
#endif
  if (product.encoding != Encoding::kWide || rows < 2) return shortcut_scratch_bytes(product);
  const Index strip = lesser(Index{PairDot::kMostVectors} * kWidth, columns);
  return product.quads * 2 * kQuadBytes * divide_up(strip, kPanelWidth);
}

void finish_two_vectors(const IntegerProduct& product, Index column, void* sums, Index row,
                        Index rows) {
  const float* scales = product.scales + column;
  const Strip strip = {product, column,  2 * kWidth, nullptr,
                       0,       nullptr, nullptr,    {load(scales), load(scales + kWidth)}};
  (product.floats.out ? finish_floats<2> : finish_bytes<2>)(strip, static_cast<I*>(sums), row,
                                                            rows);
}

}  // namespace edgeflow::EF_ISA
