// Loops whose index is a constant in each round.
#pragma once

#include <utility>

#include "base/index.h"

namespace edgeflow {

template <typename Body, int... kIndex>
EF_INLINE void unrolled_over(const Body& body, std::integer_sequence<int, kIndex...> /*indices*/) {
  (body(std::integral_constant<int, kIndex>{}), ...);
}

template <int kCount, typename Body>
EF_INLINE void unrolled(const Body& body) {
  unrolled_over(body, std::make_integer_sequence<int, kCount>{});
}

}  // namespace edgeflow
