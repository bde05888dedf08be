#include "ops/products/float_product.h"

namespace edgeflow {

Status RightOperand::plan(const Tensor& tensor, Index rows) {
  if (tensor.layout != Layout::kPlain) {
    EF_REQUIRE(tensor.layout == Layout::kPanels && column_step == 1, "it cannot read this layout");
    needs_packing = false;
    return {};
  }
  // Rows that are far apart fall into few of the cache's sets, which matters if they are reused.
  constexpr Index kLongestCachedRow = 512;
  const bool readable = column_step == 1 && (tensor.is_constant || columns % kPanelWidth == 0);
  needs_packing =
      !readable || (!tensor.is_constant && rows > kRowGrain && row_step > kLongestCachedRow);
  return {};
}

Index RightOperand::scratch_bytes() const {
  return needs_packing ? capped_product(depth, round_up(columns, kPanelWidth), sizeof(float)) : 0;
}

void RightOperand::pack(const Op& op, const Tensor& tensor, Index offset, float* scratch,
                        Index first, Index end) const {
  if (!needs_packing) return;
  op.kernels().pack_panels(tensor.as<float>() + offset + first * column_step, row_step, column_step,
                           depth, end - first, scratch + first * depth);
}

RightPanels RightOperand::panels(const Tensor& tensor, Index offset, const float* scratch) const {
  if (needs_packing) return packed_panels(scratch, depth);
  if (tensor.layout == Layout::kPlain) return plain_matrix(tensor.as<float>() + offset, row_step);
  RightPanels stored = packed_panels(tensor.as<float>() + offset * depth, depth);
  stored.cold = true;
  return stored;
}

void ParallelProduct::plan(const Op& op, Index rows, const RightOperand& right) {
  const Index threads = op.threads();
  const Sharing sharing(op.kernels().float_tile, rows, right.columns, threads);
  by_columns_ = sharing.by_columns;
  strip_columns_ = sharing.strip_columns;
  const bool has_many_rows = rows >= 4 * sharing.row_grain * threads;
  const Index band_rows = has_many_rows ? sharing.row_grain : divide_up(rows, threads);
  partition_ = by_columns_ ? Partition::in_strips(rows, right.columns, strip_columns_)
                           : Partition::in_bands(rows, right.columns, band_rows);
}

void ParallelProduct::run(const Op& op, const MatrixProduct& product, const RightOperand& right,
                          const Tensor& weights, Index offset, float* scratch) const {
  // A strip packs its own columns. Bands all read every column, so those are packed beforehand.
  if (right.needs_packing && !by_columns_) {
    Partition::in_strips(1, right.columns, strip_columns_).run(op, [&](const Block& strip) {
      right.pack(op, weights, offset, scratch, strip.first_column, strip.end_column);
    });
  }
  partition_.run(op, [&](const Block& block) {
    if (by_columns_) right.pack(op, weights, offset, scratch, block.first_column, block.end_column);
    MatrixProduct part = product;
    part.right = right.panels(weights, offset, scratch);
    op.kernels().multiply(part, block.first, block.end, block.first_column, block.end_column);
  });
}

}  // namespace edgeflow
