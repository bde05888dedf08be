#include "kernels/movement.h"

#include "simd/simd.h"

namespace edgeflow::EF_ISA {
namespace {

// Transposes up to four rows, as when an image's planes become its channels. Gives how many of the
// columns it has done.
Index interleave_rows(const float* from, Index from_step, float* to, Index rows, Index columns) {
  constexpr int kQuad = 4;
  Index column = 0;
  if constexpr (kWidth >= kQuad) {
    // Each column is stored as four words, of which the next column overwrites the surplus.
    for (; column + kWidth + kQuad <= columns; column += kWidth) {
      const auto row = [&](Index i) EF_LAMBDA {
        return load(from + lesser(i, rows - 1) * from_step + column);
      };
      F pairs[kQuad];
      F quads[kQuad];
      zip(row(0), row(2), pairs[0], pairs[1]);
      zip(row(1), row(3), pairs[2], pairs[3]);
      zip(pairs[0], pairs[2], quads[0], quads[1]);
      zip(pairs[1], pairs[3], quads[2], quads[3]);
      EF_UNROLL for (int i = 0; i < kWidth; ++i) {
        std::memcpy(to + (column + i) * rows, reinterpret_cast<const float*>(quads) + kQuad * i,
                    kQuad * sizeof(float));
      }
    }
  }
  return column;
}

// For rows so short that the loop along them would cost more than the copy.
template <int kColumns>
void copy_short_rows(const float* from, Index from_step, float* to, Index to_step, Index rows) {
  for (; rows > 0; --rows, from += from_step, to += to_step) {
    std::memcpy(to, from, kColumns * sizeof(float));
  }
}

}  // namespace

void copy_words(const float* from, Index from_step, float* to, Index to_step, Index rows,
                Index columns) {
  constexpr Index kLongRow = 512;
  if constexpr (tuning::kSpecializes) {
    if (columns == 1) return copy_short_rows<1>(from, from_step, to, to_step, rows);
    if (columns == 2) return copy_short_rows<2>(from, from_step, to, to_step, rows);
    if (columns == 4) return copy_short_rows<4>(from, from_step, to, to_step, rows);
  }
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
  if (tuning::kSpecializes && columns == 1) return copy_words(from, from_step, to, 1, rows, 1);
  if (tuning::kSpecializes && rows == 1 && to_step == 1)
    return copy_words(from, 0, to, 0, 1, columns);
  Index first_column = 0;
  if (rows <= 4 && to_step == rows)
    first_column = interleave_rows(from, from_step, to, rows, columns);
  // A band of rows is finished before the next, so that lines are used whole while in the cache.
  constexpr Index kBand = 32;
  for (Index band = 0; band < rows; band += kBand) {
    for (Index column = first_column; column < columns; column += kWidth) {
      const Index width = lesser(columns - column, kWidth);
      for (Index row = band; row < lesser(band + kBand, rows); row += kWidth) {
        const Index height = lesser(rows - row, kWidth);
        const float* source = from + row * from_step + column;
        float* target = to + column * to_step + row;
        F square[kWidth];
        if (kWidth > 1 && width == kWidth && height == kWidth) {
          EF_UNROLL for (int i = 0; i < kWidth; ++i) square[i] = load(source + i * from_step);
          transpose(square);
          EF_UNROLL for (int i = 0; i < kWidth; ++i) store(target + i * to_step, square[i]);
          continue;
        }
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
