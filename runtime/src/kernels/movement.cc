#include "kernels/movement.h"

#include "simd/simd.h"

namespace edgeflow::EF_ISA {

void copy_words(const float* from, Index from_step, float* to, Index to_step, Index rows,
                Index columns) {
  constexpr Index kLongRow = 512;
  for (Index row = 0; row < rows; ++row, from += from_step, to += to_step) {
    if (columns >= kLongRow) {
      std::memcpy(to, from, columns * sizeof(float));
    } else {
      each_vector(columns, [&](Index i, auto lanes)
                               EF_LAMBDA { lanes.store(to + i, lanes.load(from + i)); });
    }
  }
}

void transpose_words(const float* from, Index from_step, float* to, Index to_step, Index rows,
                     Index columns) {
  // A band of rows is finished before the next, so that lines are used whole while in the cache.
  constexpr Index kBand = 32;
  for (Index band = 0; band < rows; band += kBand) {
    for (Index column = 0; column < columns; column += kWidth) {
      const Index width = lesser(columns - column, kWidth);
      for (Index row = band; row < lesser(band + kBand, rows); row += kWidth) {
        const Index height = lesser(rows - row, kWidth);
        const float* source = from + row * from_step + column;
        float* target = to + column * to_step + row;
        F square[kWidth];
        EF_UNROLL for (int i = 0; i < kWidth; ++i) {
          square[i] = i < height ? load_first(source + i * from_step, width) : zero();
        }
        transpose(square);
        EF_UNROLL for (int i = 0; i < kWidth; ++i) {
          if (i < width) store_first(target + i * to_step, square[i], height);
        }
      }
    }
  }
}

void repeat_words(const float* from, Index from_step, float* to, Index to_step, Index rows,
                  Index columns) {
  for (Index row = 0; row < rows; ++row, from += from_step, to += to_step) {
    const F word = splat(*from);
    each_vector(columns, [&](Index i, auto lanes) EF_LAMBDA { lanes.store(to + i, word); });
  }
}

}  // namespace edgeflow::EF_ISA
