#include "kernels/integer/shorts.h"

#include "simd/integer.h"
#include "simd/lanes.h"

namespace edgeflow::EF_ISA {
namespace {

constexpr int kVectors = lesser(kPanelWidth / kWidth, 2);
constexpr int kMostRows = 12 / kVectors;

// Only for numbers that fit int16.
EF_INLINE I joined(I first, I second) { return (first & 0xFFFF) | second * 0x10000; }

// As `joined`, in the order that the instruction set wants for the right operand. Its `widen` makes
// that order of bytes, so the low bytes and the high ones are widened, and then added up.
template <typename Dot>
EF_INLINE I right_operand(I first, I second) {
  if constexpr (Dot::kDepth == 2) {
    using Shorts = VectorOf<uint16_t, 2 * kWidth>::Type;
    const I lows = (first & 0xFF) | (second & 0xFF) << 8;
    const I highs = ((first + 128) >> 8 & 0xFF) | ((second + 128) >> 8) * 0x100;
    I low;
    I high;
    Dot::widen(joined(lows, highs), low, high);
    return bits_as<I>(bits_as<Shorts>(high) * 0x100 + bits_as<Shorts>(low));
  } else {
    return joined(first, second);
  }
}

template <typename Dot>
EF_INLINE typename Dot::Sum add_products(typename Dot::Sum sum, RepeatedWord left, I right) {
  if constexpr (Dot::kDepth == 2) {
    return Dot::add(sum, left, right);
  } else {
    const I firsts = signed_field(left, 0, 16) * signed_field(right, 0, 16);
    const I seconds = signed_field(left, 16, 16) * signed_field(right, 16, 16);
    return Dot::start(Dot::total(sum) + firsts + seconds);
  }
}

template <int kRows>
void multiply_tile(const ShortProduct& product, Index row, Index column, Index end_column) {
  const float* left = product.left + row * product.left_step;
  const float* right =
      product.right + column / kPanelWidth * product.depth * kPanelWidth + column % kPanelWidth;
  PairDot::Sum sums[kRows * kVectors];
  EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i] = PairDot::start(I{});
  const Index left_step = product.left_step;
  for (const float* end = left + divide_up(product.depth, 2); left < end; ++left) {
    I pairs[kVectors];
    EF_UNROLL for (int v = 0; v < kVectors; ++v) pairs[v] = load_bytes(right + v * kWidth);
    right += kPanelWidth;
    EF_UNROLL for (int r = 0; r < kRows; ++r) {
      const RepeatedWord word = splat_word(left + r * left_step);
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r * kVectors + v] = add_products<PairDot>(sums[r * kVectors + v], word, pairs[v]);
      }
    }
  }
  float* const out = product.out + row * product.out_step + column;
  const Index out_step = product.out_step;
  const float* const steps = product.row_steps + row;
  const auto result = [&](int r, int v) EF_LAMBDA {
    return to_float(PairDot::total(sums[r * kVectors + v])) * steps[r];
  };
  const Index columns = end_column - column;
  if (columns >= Index{kVectors} * kWidth) {
    EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      store(out + i / kVectors * out_step + i % kVectors * kWidth,
            result(i / kVectors, i % kVectors));
    }
    return;
  }
  EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
    const Index first = Index{i % kVectors} * kWidth;
    if (first >= columns) continue;
    store_first(out + i / kVectors * out_step + first, result(i / kVectors, i % kVectors),
                lesser(columns - first, kWidth));
  }
}

}  // namespace

float largest_size(const float* from, Index count) {
  return reduce_row(count, Greatest{},
                    [=](Index i, auto lanes) EF_LAMBDA { return absolute(lanes.load(from + i)); });
}

void round_row(float* row, Index depth, float factor) {
  const Index words = divide_up(depth, 2);
  if (factor != factor) {
    std::memset(row, 0, words * sizeof(float));
    return;
  }
  if (depth % 2) row[depth] = 0;
  each_vector(words, [=](Index i, auto lanes) EF_LAMBDA {
    const I first = nearest(lanes.load(row + i) * factor);
    const I second = nearest(lanes.load(row + words + i) * factor);
    lanes.store(row + i, bits_as<F>(joined(first, second)));
  });
}

void round_panels(float* panels, Index depth, Index columns, float factor) {
  const Index half = divide_up(depth, 2) * kPanelWidth;
  const Index size = depth * kPanelWidth;
  for (Index column = 0; column < columns; column += kPanelWidth, panels += size) {
    const auto rounded = [=](Index i) EF_LAMBDA {
      return i < size && factor == factor ? nearest(load(panels + i) * factor) : I{};
    };
    for (Index i = 0; i < half; i += kWidth) {
      store_bytes(panels + i, right_operand<PairDot>(rounded(i), rounded(half + i)));
    }
  }
}

void multiply_shorts(const ShortProduct& product, Index rows, Index columns) {
  for (Index column = 0; column < columns; column += Index{kVectors} * kWidth) {
    Index row = 0;
    for (; row + kMostRows <= rows; row += kMostRows) {
      multiply_tile<kMostRows>(product, row, column, columns);
    }
    for (; row < rows; ++row) multiply_tile<1>(product, row, column, columns);
  }
}

}  // namespace edgeflow::EF_ISA
