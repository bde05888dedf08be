// The activations that are cheap enough for a kernel to apply in registers.
#pragma once

#include "kernels/activation.h"
#include "simd/simd.h"

namespace edgeflow::EF_ISA {

EF_INLINE F hard_sigmoid(F x, float slope, float offset) {
  return clamp(fma(x, splat(slope), splat(offset)), zero(), splat(1.0F));
}

EF_INLINE F hard_swish(F x) { return x * hard_sigmoid(x, 1.0F / 6, 0.5F); }

// The others are applied by `activate` after the store, while the values are in the cache.
EF_INLINE bool applies_in_registers(const Activation& activation) {
  return activation.kind == ActivationKind::kNone || activation.kind == ActivationKind::kClamp ||
         activation.kind == ActivationKind::kHardSwish;
}

template <int kCount>
EF_INLINE void activate_registers(const Activation& activation, F (&values)[kCount]) {
  if (activation.kind == ActivationKind::kClamp) {
    const F low = splat(activation.alpha);
    EF_UNROLL for (F& x : values) x = at_least(x, low);
    if (activation.beta < kInfinity) {
      const F high = splat(activation.beta);
      EF_UNROLL for (F& x : values) x = at_most(x, high);
    }
  } else if (activation.kind == ActivationKind::kHardSwish) {
    EF_UNROLL for (F& x : values) x = hard_swish(x);
  }
}

}  // namespace edgeflow::EF_ISA
