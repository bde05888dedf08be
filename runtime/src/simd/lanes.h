// Reductions along a row in 16 lanes and then a fixed tree, whatever the width of a register.
#pragma once

#include "simd/simd.h"

namespace edgeflow::EF_ISA {

constexpr int kLanes = 16;
constexpr int kLaneVectors = kLanes / kWidth;
constexpr float kLaneNumbers[kLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

template <int kCount>
struct Floats {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias.
  typedef float Vector __attribute__((vector_size(4 * kCount)));
};
template <>
struct Floats<1> {
  using Vector = float;
};

// Combiners work on vectors of any width.
struct Sum {
  static constexpr float kNeutral = 0;
  template <typename V>
  EF_INLINE V operator()(V a, V b) const {
    return a + b;
  }
};
struct Product {
  static constexpr float kNeutral = 1;
  template <typename V>
  EF_INLINE V operator()(V a, V b) const {
    return a * b;
  }
};
struct Least {
  static constexpr float kNeutral = kInfinity;
  template <typename V>
  EF_INLINE V operator()(V a, V b) const {
    return select(a != a, a, select(a < b, a, b));
  }
};
struct Greatest {
  static constexpr float kNeutral = -kInfinity;
  template <typename V>
  EF_INLINE V operator()(V a, V b) const {
    return select(a != a, a, select(a > b, a, b));
  }
};

// Lane i with lane i + count / 2, and so on down to one.
template <int kCount, typename Combine>
EF_INLINE float fold_halves(typename Floats<kCount>::Vector x, Combine combine) {
  if constexpr (kCount == 1) {
    return x;
  } else {
    typename Floats<kCount / 2>::Vector halves[2];
    std::memcpy(halves, &x, sizeof(x));
    return fold_halves<kCount / 2>(combine(halves[0], halves[1]), combine);
  }
}

// x in the first `count` lanes, and `rest` in the others.
EF_INLINE F keep_first(F x, Index count, float rest) {
  return select(load(kLaneNumbers) < static_cast<float>(count), x, splat(rest));
}

// Unrolled, the lanes stay in registers. Sixteen scalars would not, and would only take more code.
constexpr int kUnrolledLanes = kWidth > 1 ? kLaneVectors : 1;
#define EF_UNROLL_LANES _Pragma("GCC unroll kUnrolledLanes")

// Combines term(i, lanes) over a row of `count` elements; element i goes to lane i % 16.
template <typename Combine, typename Term>
EF_INLINE float reduce_row(Index count, Combine combine, const Term& term) {
  F lanes[kLaneVectors];
  EF_UNROLL_LANES for (F& lane : lanes) lane = splat(Combine::kNeutral);
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    EF_UNROLL_LANES for (int v = 0; v < kLaneVectors; ++v) {
      lanes[v] = combine(lanes[v], term(i + v * kWidth, AllLanes{}));
    }
  }
  EF_UNROLL_LANES for (int v = 0; v < kLaneVectors; ++v, i += kWidth) {
    if (i >= count) break;
    const Index left = lesser(count - i, kWidth);
    lanes[v] = combine(lanes[v], keep_first(term(i, FirstLanes{left}), left, Combine::kNeutral));
  }
  for (int half = kLaneVectors / 2; half > 0; half /= 2) {
    EF_UNROLL_LANES for (int v = 0; v < half; ++v) lanes[v] = combine(lanes[v], lanes[v + half]);
  }
  return fold_halves<kWidth>(lanes[0], combine);
}

}  // namespace edgeflow::EF_ISA
