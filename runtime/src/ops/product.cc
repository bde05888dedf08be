#include "ops/product.h"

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

RightPanels RightOperand::read(const Op& op, const Tensor& tensor, Index offset, float* scratch,
                               Index first, Index end) const {
  if (tensor.layout == Layout::kPanels) {
    RightPanels panels = packed_panels(tensor.as<float>() + offset * depth, depth);
    panels.cold = true;
    return panels;
  }
  const float* matrix = tensor.as<float>() + offset;
  if (!needs_packing) return plain_matrix(matrix, row_step);
  if (first < end) {
    op.kernels().pack_panels(matrix + first * column_step, row_step, column_step, depth,
                             end - first, scratch + first * depth);
  }
  return packed_panels(scratch, depth);
}

void multiply_in_parallel(const Op& op, MatrixProduct product, Index rows,
                          const RightOperand& right, const Tensor& weights, Index offset,
                          float* scratch) {
  const auto multiply = op.kernels().multiply;
  const Index columns = right.columns;
  const Index threads = op.threads();
  // Threads share out the larger operand, and each reads all of the smaller.
  const bool by_columns = columns > rows && columns >= kPanelWidth * 2 * threads;
  const Index strips = divide_up(columns, kColumnGrain);
  const Index grain =
      strips % threads == 0 || strips >= 8 * threads ? kColumnGrain : 2 * kPanelWidth;
  if (by_columns || right.needs_packing) {
    op.parallel(divide_up(columns, grain), [&](Index begin, Index end, int /*thread*/) {
      const Index first = begin * grain;
      const Index last = lesser(end * grain, columns);
      MatrixProduct part = product;
      part.right = right.read(op, weights, offset, scratch, first, last);
      if (by_columns) multiply(part, 0, rows, first, last);
    });
  }
  if (by_columns) return;
  product.right = right.read(op, weights, offset, scratch, 0, 0);
  const Index band = rows >= kRowGrain * 4 * threads ? kRowGrain : divide_up(rows, threads);
  op.parallel(divide_up(rows, band), [&](Index begin, Index end, int /*thread*/) {
    multiply(product, begin * band, lesser(end * band, rows), 0, columns);
  });
}

}  // namespace edgeflow
