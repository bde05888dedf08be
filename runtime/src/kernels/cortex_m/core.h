// The inner loops and the vectors of the core that this is compiled for. dsp.h explains them.
#pragma once

// The second bit says that Helium has floats too.
#if defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)
#include "kernels/cortex_m/helium.h"
#else
#include "kernels/cortex_m/dsp.h"
#endif

namespace edgeflow::cortex_m {

// Calls step(i, lanes) for i = 0, kLanes, ... below `count`. The last `lanes` stop at the end.
template <typename Step>
EF_INLINE void each_lanes(Index count, const Step& step) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) step(i, WholeVector{});
  if constexpr (kLanes > 1) {
    if (i < count) step(i, PartialVector(count - i));
  }
}

}  // namespace edgeflow::cortex_m
