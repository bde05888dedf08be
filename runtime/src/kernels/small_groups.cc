#include "kernels/small_groups.h"

#include "kernels/cheap_activations.h"
#include "kernels/row_cursor.h"
#include "simd/lanes.h"

namespace edgeflow::EF_ISA {
namespace {

// Computes one vector of columns in `count` rows. The rows after those repeat the first one. It is
// a template so that only a set that uses it must have `permute`.
template <int kRows, typename Vector = F>
EF_INLINE void multiply_tile(const MatrixProduct& product, const float* const (&rows)[kRows],
                             Index first_row, Index count, Index column) {
  const Index columns = product.out_step;
  const Index group_size = product.left.length;
  const FirstLanes lanes = {lesser(columns - column, kWidth)};
  const Epilogue epilogue = product.epilogue.from(first_row, column, columns);
  const I first_in_group = to_int(load(kLaneNumbers)) & static_cast<int32_t>(-group_size);

  F sums[kRows];
  EF_UNROLL for (F& sum : sums) sum = epilogue.bias ? lanes.load(epilogue.bias) : zero();
  const float* weights = product.right.data + column;
  for (Index tap = 0; tap < product.left.runs; ++tap) {
    const Index at = product.left.offsets[tap] + column;
    Vector pixels[kRows];
    EF_UNROLL for (int r = 0; r < kRows; ++r) pixels[r] = lanes.load(rows[r] + at);
    I places = first_in_group;
    for (Index k = 0; k < group_size; ++k, places += 1, weights += columns) {
      const F weight = lanes.load(weights);
      EF_UNROLL for (int r = 0; r < kRows; ++r) {
        add_product(sums[r], permute(pixels[r], places), weight);
      }
    }
  }

  if (epilogue.residual) {
    EF_UNROLL for (int r = 0; r < kRows; ++r) {
      if (r < count) sums[r] += lanes.load(epilogue.residual + r * columns);
    }
  }
  activate_registers(epilogue.activation, sums);
  float* out = product.out + first_row * columns + column;
  EF_UNROLL for (int r = 0; r < kRows; ++r) {
    if (r < count) lanes.store(out + r * columns, sums[r]);
  }
}

template <int kRows>
void multiply_rows(const MatrixProduct& product, Index end_row) {
  if constexpr (kRows > 0) {
    RowCursor cursor(product.left, 0);
    for (Index row = 0; row < end_row; row += kRows) {
      const Index count = lesser(end_row - row, kRows);
      const float* rows[kRows];
      cursor.take(count, rows);
      for (Index r = count; r < kRows; ++r) rows[r] = rows[0];
      for (Index column = 0; column < product.out_step; column += kWidth) {
        multiply_tile<kRows>(product, rows, row, count, column);
      }
    }
  }
}

}  // namespace

bool suits_small_groups(Index groups, Index group_size) {
  const bool fills_vectors =
      group_size > 0 && kWidth % group_size == 0 && groups * group_size >= kWidth;
  return tuning::kSmallGroupRows > 0 && group_size < kWidth && fills_vectors;
}

void multiply_small_groups(const MatrixProduct& product, Index rows) {
  multiply_rows<tuning::kSmallGroupRows>(product, rows);
  const Activation& activation = product.epilogue.activation;
  if (!applies_in_registers(activation)) {
    activate(activation, product.out, product.out, rows, product.out_step, product.out_step);
  }
}

}  // namespace edgeflow::EF_ISA
