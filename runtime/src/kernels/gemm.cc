#include "kernels/gemm.h"

#include <utility>

#include "kernels/cheap_activations.h"
#include "kernels/movement.h"
#include "kernels/row_cursor.h"
#include "kernels/sparse.h"
#include "kernels/tile_columns.h"
#include "platform/cores.h"
#include "platform/cpu.h"

#if defined(EF_NEON_LOOPS)
#include "kernels/neon/in_order.h"
#endif

namespace edgeflow::EF_ISA {
namespace {

constexpr int kMostVectors = tuning::kProductVectors;
constexpr int kMostRows = tuning::product_rows(1);
constexpr Index kTileColumns = Index{kMostVectors} * kWidth;

// A block of the right operand stays in the L1 or L2 cache while the rows pass it.
constexpr Index kDepthBlock = 512;
// Up to this many floats of the right operand are all kept in the cache, for a few rows at a time.
constexpr Index kSmallRight = Index{48} * 1024;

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
  Activation activation;
};

// `count` tiles, one below the other, whose rows of the left operand are `step` apart.
struct Tiles {
  const float* rows[kMostRows];
  Index count;
  Index step;
  float* out;
  const float* residual;
  // Each step along the depth fetches from here, and moves on by this many floats.
  const float* prefetch;
  Index prefetch_step;
};

template <int kRows, int kVectors, CoreKind kCore>
EF_INLINE void multiply_tile(const Block& block, const Tiles& tiles, Index place) {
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

  const float* right = block.right;
  const float* prefetch = tiles.prefetch;
  const Index prefetch_step = tiles.prefetch_step;
  const Index panel_step = block.panel_step;
  const Index row_step = block.row_step;
  const Index depth_step = block.depth_step;
  for (Index run = 0; run < block.runs; ++run) {
    Index at = block.offsets[run] + place * tiles.step;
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
      F weights[kVectors];
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        weights[v] = load(right + v * kWidth / kPanelWidth * panel_step + v * kWidth % kPanelWidth);
      }
      if constexpr (kVectors == kMostVectors && tuning::kPrefetchesInTiles) {
        __builtin_prefetch(prefetch, 0, 2);
        prefetch += prefetch_step;
      }
      EF_UNROLL for (int r = 0; r < kRows; ++r) {
        const F x = splat(tiles.rows[r][at]);
        EF_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[r * kVectors + v] = fma(x, weights[v], sums[r * kVectors + v]);
        }
      }
    }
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

// Only tiles of the full height are repeated.
template <int kRows, int kVectors, CoreKind kCore = CoreKind::kOther>
void multiply_tiles(const Block& block, const Tiles& tiles) {
#if defined(EF_NEON_LOOPS)
  if constexpr (kCore == CoreKind::kOther && has_in_order_loop(kRows, kVectors)) {
    const auto in_order = for_recent_core(multiply_tiles<kRows, kVectors, CoreKind::kCortexA53>,
                                          multiply_tiles<kRows, kVectors, CoreKind::kCortexA55>);
    if (in_order && block.depth_step == 1) return in_order(block, tiles);
  }
#endif
  const Index count = kRows == tuning::product_rows(kVectors) ? tiles.count : 1;
  for (Index place = 0; place < count; ++place)
    multiply_tile<kRows, kVectors, kCore>(block, tiles, place);
}

using TileKernel = void (*)(const Block&, const Tiles&);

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

// Passes the rows over one block. Its last tiles each prefetch a part of the block at `next`: the
// more of them there are, the more time the memory has to deliver it.
void multiply_block(const MatrixProduct& product, const Block& block, bool finishes,
                    Index first_row, Index end_row, Index column, Index columns,
                    const float* next) {
  constexpr Index kPanels = divide_up(kTileColumns, kPanelWidth);
  constexpr Index kMostParts = 8;  // of a panel
  const Index vectors = divide_up(columns, kWidth);
  const Index most_rows = tuning::product_rows(static_cast<int>(vectors));
  const float* residual = finishes ? product.epilogue.residual : nullptr;
  const bool activate_after = !applies_in_registers(block.activation);
  RowCursor cursor(product.left, first_row);
  // The rows are shared evenly among the fewest tiles, since a thin tile cannot fill the pipelines.
  Index remaining = divide_up(end_row - first_row, most_rows);
  const Index lacking = remaining * most_rows - (end_row - first_row);
  const Index short_tiles = lesser(lacking, remaining);
  Index panel_parts = 1;
  while (panel_parts < kMostParts && 2 * panel_parts * kPanels <= remaining) panel_parts *= 2;
  const Index fetching_tiles = next ? kPanels * panel_parts : 0;
  const Index single_tiles = greater(short_tiles, fetching_tiles);
  const Index most_repeats = activate_after ? 4 : kMaxBytes;
  Tiles tiles;
  tiles.prefetch_step = kPanelWidth / panel_parts;
  tiles.step = most_rows * product.left.row_step;
  for (Index row = first_row; remaining > 0; remaining -= tiles.count) {
    const Index height = remaining > short_tiles ? most_rows : divide_up(end_row - row, remaining);
    tiles.count = clamped(remaining - single_tiles, 1, most_repeats);
    if (tiles.count * height > cursor.evenly_spaced()) {
      tiles.count = greater(cursor.evenly_spaced() / height, 1);
    }
    const Index rows = tiles.count * height;
    const Index place = row * product.out_step + column;
    cursor.take(rows, tiles.rows);
    tiles.out = product.out + place;
    tiles.residual = residual ? residual + place : nullptr;
    tiles.prefetch = block.right;
    if (const Index part = fetching_tiles - remaining; part >= 0) {
      tiles.prefetch = next + part % kPanels * block.panel_step +
                       part / kPanels * block.runs * block.length * tiles.prefetch_step;
    }
    tile_kernel(height, vectors, std::make_index_sequence<size_t{kMostRows} * kMostVectors>())(
        block, tiles);
    if (activate_after) {
      activate(block.activation, tiles.out, tiles.out, rows, columns, block.out_step);
    }
    row += rows;
  }
}

EF_INLINE const float* column_of(const RightPanels& right, Index column) {
  return right.data + column / kPanelWidth * right.panel_step + column % kPanelWidth;
}

// Cuts the depth into blocks: groups of whole runs, or pieces of one.
void multiply_columns(const MatrixProduct& product, Index first_row, Index end_row, Index column,
                      Index columns, const float* next_columns) {
  const LeftRows& left = product.left;
  const RightPanels& right = product.right;
  Index group = left.runs;
  Index piece = left.length;
  if (left.length > kDepthBlock) {
    group = 1;
    piece = divide_up(left.length, divide_up(left.length, kDepthBlock));
  } else if (left.runs * left.length > kDepthBlock) {
    group = kDepthBlock / left.length;
  }
  Block block = {};
  block.depth_step = left.depth_step;
  block.right = column_of(right, column);
  block.row_step = right.row_step;
  block.panel_step = right.panel_step;
  block.out_step = product.out_step;
  block.last_lanes = (columns - 1) % kWidth + 1;
  block.bias = product.epilogue.bias ? product.epilogue.bias + column : nullptr;
  for (Index run = 0; run < left.runs; run += group) {
    block.runs = lesser(group, left.runs - run);
    Index start = 0;
    do {
      const Index offset = (left.offsets ? left.offsets[run] : 0) + start * left.depth_step;
      block.offsets = block.runs > 1 ? left.offsets + run : &offset;
      block.length = lesser(piece, left.length - start);
      start += block.length;
      const bool finishes = start == left.length && run + group >= left.runs;
      if (finishes) block.activation = product.epilogue.activation;
      const float* after = block.right + block.runs * block.length * right.row_step;
      const float* next = !next_columns ? nullptr : finishes ? next_columns : after;
      multiply_block(product, block, finishes, first_row, end_row, column, columns, next);
      block.right = after;
      block.continues = true;
    } while (start < left.length);
  }
}

void multiply_dense(const MatrixProduct& product, Index first_row, Index end_row,
                    Index first_column, Index end_column) {
  const Index depth = greater(product.left.runs * product.left.length, 1);
  const Index width = end_column - first_column;
  Index row_block = end_row - first_row;
  if (width > kTileColumns && depth * width <= kSmallRight) {
    row_block = 2 * kRowGrain;
  } else if (row_block > kRowGrain * 8) {
    // These rows fill half of the L2 cache, while the right operand passes a block at a time.
    const Index most = greater(cache_bytes() / 2 / Index{sizeof(float)} / depth, kRowGrain * 8);
    row_block = round_up(divide_up(row_block, divide_up(row_block, most)), kRowGrain);
  }
  const bool prefetches = product.right.cold && product.right.row_step == kPanelWidth;
  for (Index row = first_row; row < end_row;) {
    const Index end = end_row - row < row_block + kRowGrain ? end_row : row + row_block;
    for (Index column = first_column; column < end_column;) {
      const Index columns = next_tile_columns(end_column - column, kMostVectors);
      const float* next = prefetches ? column_of(product.right, column + columns) : nullptr;
      multiply_columns(product, row, end, column, columns, next);
      column += columns;
    }
    row = end;
  }
}

}  // namespace

void multiply(const MatrixProduct& product, Index first_row, Index end_row, Index first_column,
              Index end_column) {
  if constexpr (tuning::kSpecializes) {
    if (end_row - first_row == 1) {
      first_column = multiply_lone_row(product, first_row, first_column, end_column);
    } else if (is_sparse(product, first_row, end_row, end_column - first_column)) {
      return multiply_sparse(product, first_row, end_row, first_column, end_column, multiply_dense);
    }
  }
  multiply_dense(product, first_row, end_row, first_column, end_column);
}

void pack_panels(const float* from, Index row_step, Index column_step, Index depth, Index columns,
                 float* panels) {
  for (Index column = 0; column < columns; column += kPanelWidth, panels += depth * kPanelWidth) {
    const Index width = lesser(columns - column, kPanelWidth);
    const float* source = from + column * column_step;
    if (width < kPanelWidth) std::memset(panels, 0, depth * kPanelWidth * sizeof(float));
    if (column_step == 1) {
      copy_words(source, row_step, panels, kPanelWidth, depth, width);
    } else {
      transpose_words(source, column_step, panels, kPanelWidth, width, depth);
    }
  }
}

}  // namespace edgeflow::EF_ISA
