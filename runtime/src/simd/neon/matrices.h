// The i8mm extension, which multiplies small matrices of bytes: twice sdot's work an instruction.
#pragma once

#include "simd/integer.h"

namespace edgeflow::EF_ISA {

EF_INLINE bool has_i8mm() { return cpu_features() & feature::kNeonI8mm; }

// `rows` is eight signed bytes of each of two rows, and `columns` the same of two columns. Their
// four dot products are added to a square of sums: the first row's two, and then the second's.
// It is in assembly so that one build serves processors with and without it.
EF_INLINE I add_square(I square, I rows, I columns) {
  asm(".arch_extension i8mm\n\tsmmla %0.4s, %1.16b, %2.16b"
      : "+w"(square)
      : "w"(rows), "w"(columns));
  return square;
}

// Eight bytes from each place.
EF_INLINE I load_halves(const uint8_t* first, const uint8_t* second) {
  return I(vcombine_u8(vld1_u8(first), vld1_u8(second)));
}

// Two quads of four columns, as a panel has them, become the `columns` of two squares.
EF_INLINE void pair_columns(I first_quad, I second_quad, I* columns) {
  columns[0] = vzip1q_s32(first_quad, second_quad);
  columns[1] = vzip2q_s32(first_quad, second_quad);
}

// The first halves of two vectors, and their second halves. These turn two rows of four columns
// into two squares, and two squares back into the rows.
template <typename Vector>
EF_INLINE Vector first_halves(Vector a, Vector b) {
  return Vector(vzip1q_s64(int64x2_t(a), int64x2_t(b)));
}
template <typename Vector>
EF_INLINE Vector second_halves(Vector a, Vector b) {
  return Vector(vzip2q_s64(int64x2_t(a), int64x2_t(b)));
}

}  // namespace edgeflow::EF_ISA
