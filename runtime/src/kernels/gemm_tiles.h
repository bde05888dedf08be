// The tiles of the float product: the few rows and columns whose sums fill the registers. gemm.cc
// cuts a product into blocks, and those into tiles.
#pragma once

#include <utility>

#include "kernels/cheap_activations.h"
#include "kernels/gemm.h"
#include "kernels/tile_columns.h"
#include "platform/cores.h"

#if defined(EF_NEON_LOOPS)
#include "kernels/neon/in_order.h"
#endif

namespace edgeflow::EF_ISA::gemm {

constexpr int kMostVectors = tuning::kProductVectors;
constexpr int kMostRows = tuning::product_rows(1);
constexpr int kRoundSteps = tuning::kProductSteps;

// One block of the depth and of the columns.
struct Block {
  const Index* offsets;
  Index runs;
  Index length;
  Index depth_step;
  const float* right;
  Index row_step;
  Index panel_step;
  Index out_step;
  Index last_lanes;  // of the last vector
  const float* bias;
  bool continues;
  bool fetches_results;
  Activation activation;

  // Whether each run is whole rounds of steps, over operands that lie without gaps.
  EF_INLINE bool goes_in_rounds() const {
    return depth_step == 1 && row_step == kPanelWidth && length > 0 && length % kRoundSteps == 0;
  }
};

// `count` tiles, one below the other, whose rows of the left operand are `step` apart.
struct Tiles {
  const float* rows[kMostRows];
  Index count;
  Index step;
  float* out;
  const float* residual;
  // A tile fetches the next weights from here, and moves it on by this many floats in each round.
  const float* prefetch;
  Index prefetch_step;
};

// A round fetches one cache line of each panel, so fewer than kRoundSteps tiles cannot fetch a
// whole block. That costs little where a tile reads several panels, but much where it reads just
// one. Such tiles fetch in each step instead.
template <int kVectors>
constexpr bool kFetchesInSteps =
    tuning::kPrefetchesInTiles && kVectors == kMostVectors && kPanelsOf<kVectors> == 1;

template <int kRows, int kVectors>
EF_INLINE void fetch_tile(const float* corner, Index row_step) {
  EF_UNROLL for (int r = 0; r < kRows; ++r, corner += row_step) {
    EF_UNROLL for (int p = 0; p < kPanelsOf<kVectors>; ++p) {
      __builtin_prefetch(corner + p * kPanelWidth);
    }
  }
}

// One step along the depth: element `at` of each row, times a row of the right operand.
template <int kRows, int kVectors>
EF_INLINE void add_step(const Tiles& tiles, Index at, const float* right, Index panel_step,
                        F (&sums)[kRows * kVectors]) {
  F weights[kVectors];
  EF_UNROLL for (int v = 0; v < kVectors; ++v) {
    weights[v] = load(right + v * kWidth / kPanelWidth * panel_step + v * kWidth % kPanelWidth);
  }
  EF_UNROLL for (int r = 0; r < kRows; ++r) {
    const F x = splat(tiles.rows[r][at]);
    EF_UNROLL for (int v = 0; v < kVectors; ++v) add_product(sums[r * kVectors + v], x, weights[v]);
  }
}

template <int kRows, int kVectors, CoreKind kCore>
EF_INLINE void add_in_steps(const Block& block, Tiles& tiles, Index first,
                            F (&sums)[kRows * kVectors]) {
  const float* right = block.right;
  const Index panel_step = block.panel_step;
  const Index row_step = block.row_step;
  const Index depth_step = block.depth_step;
  const float* prefetch = tiles.prefetch;
  const Index prefetch_step = divide_up(tiles.prefetch_step, kRoundSteps);
  for (Index run = 0; run < block.runs; ++run) {
    Index at = first + block.offsets[run];
    Index left = block.length;
#if defined(EF_NEON_LOOPS)
    if constexpr (kCore != CoreKind::kOther) {
      const auto row = [&](int r) EF_LAMBDA { return tiles.rows[r] + at; };
      const Index done = add_floats_in_order<kCore, kRows>(row, right, row_step, left, sums);
      left -= done;
      at += done;
      right += done * row_step;
    }
#endif
    for (; left > 0; --left, at += depth_step, right += row_step) {
      if constexpr (kFetchesInSteps<kVectors>) {
        __builtin_prefetch(prefetch, 0, 2);
        prefetch += prefetch_step;
      }
      add_step<kRows, kVectors>(tiles, at, right, panel_step, sums);
    }
  }
  if constexpr (kFetchesInSteps<kVectors>) tiles.prefetch = prefetch;
}

template <int kRows, int kVectors>
EF_INLINE void add_in_rounds(const Block& block, Tiles& tiles, Index first,
                             F (&sums)[kRows * kVectors]) {
  const float* right = block.right;
  const float* prefetch = tiles.prefetch;
  const Index prefetch_step = lesser(tiles.prefetch_step, kPanelWidth);
  const Index panel_step = block.panel_step;
  for (Index run = 0; run < block.runs; ++run) {
    Index at = first + block.offsets[run];
    const float* const end = right + block.length * kPanelWidth;
    do {
      if constexpr (tuning::kPrefetchesInTiles && kVectors > 1) {
        EF_UNROLL for (int p = 0; p < kPanelsOf<kVectors>; ++p) {
          __builtin_prefetch(prefetch + p * panel_step, 0, 2);
        }
        prefetch += prefetch_step;
      }
      EF_UNROLL for (int step = 0; step < kRoundSteps; ++step, ++at, right += kPanelWidth) {
        add_step<kRows, kVectors>(tiles, at, right, panel_step, sums);
      }
    } while (right != end);
  }
  tiles.prefetch = prefetch;
}

template <int kRows, int kVectors, CoreKind kCore, bool kInRounds>
EF_INLINE void multiply_tile(const Block& block, Tiles& tiles, Index place) {
  const Index out_step = block.out_step;
  float* out = tiles.out + place * kRows * out_step;
  const Index last_lanes = block.last_lanes;
  const auto load_part = [&](const float* row, int v) EF_LAMBDA {
    return v + 1 < kVectors ? load(row + v * kWidth) : load_first(row + v * kWidth, last_lanes);
  };
  F sums[kRows * kVectors];
  if (block.continues) {
    EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i] = load_part(out + i / kVectors * out_step, i % kVectors);
    }
  } else {
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      const F bias = block.bias ? load_part(block.bias, v) : zero();
      EF_UNROLL for (int r = 0; r < kRows; ++r) sums[r * kVectors + v] = bias;
    }
  }

  if constexpr (kInRounds) {
    if (tuning::kPrefetchesInTiles && block.fetches_results) {
      fetch_tile<kRows, kVectors>(out, out_step);
    }
    if (tuning::kPrefetchesInTiles && tiles.residual) {
      fetch_tile<kRows, kVectors>(tiles.residual + (out - tiles.out), out_step);
    }
    add_in_rounds<kRows, kVectors>(block, tiles, place * tiles.step, sums);
  } else {
    add_in_steps<kRows, kVectors, kCore>(block, tiles, place * tiles.step, sums);
  }

  if (tiles.residual) {
    const float* residual = tiles.residual + (out - tiles.out);
    EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i] += load_part(residual + i / kVectors * out_step, i % kVectors);
    }
  }
  activate_registers(block.activation, sums);
  EF_UNROLL for (int r = 0; r < kRows; ++r, out += out_step) {
    EF_UNROLL for (int v = 0; v + 1 < kVectors; ++v)
        store(out + v * kWidth, sums[r * kVectors + v]);
    store_first(out + (kVectors - 1) * kWidth, sums[(r + 1) * kVectors - 1], last_lanes);
  }
}

// Nearly all the work is in tiles of the full height, or of one row less.
constexpr bool is_common_tile(int rows, int vectors) {
  return rows + (vectors > 1 ? 1 : 0) >= tuning::product_rows(vectors);
}

// Only tiles of the full height are repeated. Each kind of loop has a function of its own, since
// with two in one GCC spills the sums.
template <int kRows, int kVectors, CoreKind kCore = CoreKind::kOther, bool kInRounds = false>
[[gnu::noinline]] void multiply_tiles(const Block& block, Tiles& tiles) {
  if constexpr (!kInRounds && kRoundSteps > 1 && is_common_tile(kRows, kVectors)) {
    const bool needs_steps = kFetchesInSteps<kVectors> && tiles.prefetch_step > kPanelWidth;
    if (block.goes_in_rounds() && !needs_steps) {
      return multiply_tiles<kRows, kVectors, kCore, true>(block, tiles);
    }
  }
#if defined(EF_NEON_LOOPS)
  if constexpr (kCore == CoreKind::kOther && has_in_order_loop(kRows, kVectors)) {
    const auto in_order = for_recent_core(multiply_tiles<kRows, kVectors, CoreKind::kCortexA53>,
                                          multiply_tiles<kRows, kVectors, CoreKind::kCortexA55>);
    if (in_order && block.depth_step == 1) return in_order(block, tiles);
  }
#endif
  const Index count = kRows == tuning::product_rows(kVectors) ? tiles.count : 1;
  for (Index place = 0; place < count; ++place)
    multiply_tile<kRows, kVectors, kCore, kInRounds>(block, tiles, place);
}

using TileKernel = void (*)(const Block&, Tiles&);

template <int kRows, int kVectors>
constexpr TileKernel kernel_if_used() {
  if constexpr (kRows <= tuning::product_rows(kVectors)) return multiply_tiles<kRows, kVectors>;
  return nullptr;
}

template <size_t... kPlace>
TileKernel tile_kernel(Index rows, Index vectors, std::index_sequence<kPlace...> /*places*/) {
  static constexpr TileKernel kKernels[] = {
      kernel_if_used<kPlace % kMostRows + 1, kPlace / kMostRows + 1>()...};
  return kKernels[(vectors - 1) * kMostRows + rows - 1];
}

}  // namespace edgeflow::EF_ISA::gemm
