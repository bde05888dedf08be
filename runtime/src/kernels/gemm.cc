#include "kernels/gemm.h"

#include <utility>

#include "kernels/gemm_tiles.h"
#include "kernels/half_width.h"
#include "kernels/movement.h"
#include "kernels/row_cursor.h"
#include "kernels/sparse.h"
#include "kernels/tile_columns.h"
#include "platform/cpu.h"

namespace edgeflow::EF_ISA {
namespace {

using namespace gemm;

constexpr Index kTileColumns = Index{kMostVectors} * kWidth;

// A block of the right operand stays in the L1 or L2 cache while the rows pass it.
constexpr Index kDepthBlock = 512;
// Up to this many floats of the right operand are all kept in the cache, for a few rows at a time.
constexpr Index kSmallRight = Index{48} * 1024;
// A tile of this depth takes long enough for the cache lines of its results to arrive meanwhile.
constexpr Index kDepthThatHidesMemory = 128;

// Passes the rows over one block. Its tiles each prefetch an equal part of the block at `next`, so
// that the memory has all of this block's time to deliver it.
void multiply_block(const MatrixProduct& product, const Block& block, bool finishes,
                    Index first_row, Index end_row, Index column, Index columns,
                    const float* next) {
  const Index vectors = divide_up(columns, kWidth);
  const Index most_rows = tuning::product_rows(static_cast<int>(vectors));
  const float* residual = finishes ? product.epilogue.residual : nullptr;
  const bool activate_after = !applies_in_registers(block.activation);
  RowCursor cursor(product.left, first_row);
  // The rows are shared evenly among the fewest tiles, since a thin tile cannot fill the pipelines.
  Index remaining = divide_up(end_row - first_row, most_rows);
  const Index lacking = remaining * most_rows - (end_row - first_row);
  const Index short_tiles = lesser(lacking, remaining);
  const Index most_repeats = activate_after ? 4 : kMaxBytes;
  Tiles tiles;
  tiles.prefetch = next ? next : block.right;
  tiles.prefetch_step = next ? divide_up(kRoundSteps * kPanelWidth, greater(remaining, 1)) : 0;
  tiles.step = most_rows * product.left.row_step;
  for (Index row = first_row; remaining > 0; remaining -= tiles.count) {
    const Index height = remaining > short_tiles ? most_rows : divide_up(end_row - row, remaining);
    tiles.count = clamped(remaining - short_tiles, 1, most_repeats);
    if (tiles.count * height > cursor.evenly_spaced()) {
      tiles.count = greater(cursor.evenly_spaced() / height, 1);
    }
    const Index rows = tiles.count * height;
    const Index place = row * product.out_step + column;
    cursor.take(rows, tiles.rows);
    tiles.out = product.out + place;
    tiles.residual = residual ? residual + place : nullptr;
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
    piece = round_up(divide_up(left.length, divide_up(left.length, kDepthBlock)), kRoundSteps);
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
      block.fetches_results =
          right.cold && !block.continues && block.runs * block.length >= kDepthThatHidesMemory;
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
#if defined(EF_HALF_WIDTH_ISA)
  if (end_column - first_column <= kWidth / 2) {
    return EF_HALF_WIDTH_ISA::multiply(product, first_row, end_row, first_column, end_column);
  }
#endif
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
