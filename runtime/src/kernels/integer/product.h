// The exact product of unsigned bytes and int8 weights in panels, which is convolution's too.
#pragma once

#include "kernels/activation.h"
#include "kernels/integer/panels.h"
#include "kernels/integer/staging.h"
#include "simd/byte_range.h"

namespace edgeflow {

// A sum times its column's scale is rounded into `range`, after the residual is added if there is
// one. See the converter's `integer_product`.
struct ByteResults {
  uint8_t* out = nullptr;
  ByteRange range;
  const uint8_t* residual = nullptr;
  int32_t residual_zero_point = 0;
  float residual_scale = 0;
  // The product is clamped to these bounds before the residual is added. If `first_scale` is not
  // 0, it is also rounded and multiplied by that, as if it had been a quantized tensor of its own.
  float first_low = 0;
  float first_high = 0;
  float first_scale = 0;
};

// The input's scale and zero point for row r are at (first_row + r) / rows_per_scale.
struct FloatResults {
  float* out = nullptr;
  Epilogue epilogue;
  const float* scales = nullptr;
  const uint8_t* zero_points = nullptr;
  Index first_row = 0;
  Index rows_per_scale = 1;
};

struct IntegerProduct {
  // A quad is four neighbouring elements along the depth, which one lane multiplies at once.
  // Row r's quad q is the four elements at byte row_offsets[r] + quad_offsets[q].
  const uint8_t* left = nullptr;
  const int32_t* row_offsets = nullptr;
  const int32_t* quad_offsets = nullptr;
  Index rows = 0;
  Index quads = 0;
  Encoding encoding = Encoding::kUnsigned;

  // These have an entry for each column, and may be read up to the end of the last panel.
  const int8_t* weights = nullptr;
  const int8_t* weight_zero_points = nullptr;
  // For bytes, what each sum starts from. For floats, the sums of the weights.
  const int32_t* column_terms = nullptr;
  const float* scales = nullptr;

  // Exactly one of these two has its `out` set.
  ByteResults bytes;
  FloatResults floats;
  // The number of columns.
  Index out_step = 0;

  // Room for a sum of each row if the weights have zero points, and for `product_scratch_bytes`.
  int32_t* row_sums = nullptr;
  int8_t* scratch = nullptr;
};

// The scratch in which the kernels of a Cortex-M gather a tile of up to `rows` rows: four rows of
// bytes, or two of int16s.
EF_INLINE constexpr Index gathered_rows_bytes(Index quads, Index rows) {
  return round_up(quads, 4) * 4 * (rows > 1 ? 4 : 1);
}

namespace EF_ISA {

// Sums each column, in whole panels, and gives the fastest encoding that is exact with them.
Encoding analyze_weights(const int8_t* weights, Index quads, Index columns, int32_t* sums);
// For up to `rows` rows of the product's quads and encoding.
Index product_scratch_bytes(const IntegerProduct& product, Index rows, Index columns);
// `first_column` is a multiple of 16.
void multiply_integers(const IntegerProduct& product, Index first_column, Index end_column);
// Turns sums into results, for Winograd's kernel. `sums` has `rows` rows of two vectors, which are
// the columns from `column` on. Sums for bytes already include their `column_terms`.
void finish_two_vectors(const IntegerProduct& product, Index column, void* sums, Index row,
                        Index rows);

}  // namespace EF_ISA
}  // namespace edgeflow
