// A fused multiply-add from doubles, where the C library's fmaf rounds twice, as MinGW's does, or
// is slow, as on 32-bit Arm without VFPv4.
#pragma once

#include <cstdint>

#include "base/index.h"

namespace edgeflow {

// The product is exact in a double. An inexact sum is moved to whichever neighbour of the true sum
// has an odd last bit, which is never a tie between floats, so that narrowing it rounds correctly.
EF_INLINE float exact_fma(float a, float b, float c) {
  const double product = static_cast<double>(a) * b;
  const double sum = product + c;
  const double part_from_c = sum - product;
  const double error = (product - (sum - part_from_c)) + (c - part_from_c);
  // Where the sum is not finite, the error is NaN.
  if (!(error < 0 || error > 0)) return static_cast<float>(sum);
  const bool was_rounded_outwards = (error < 0) != (sum < 0);
  const uint64_t truncated = __builtin_bit_cast(uint64_t, sum) - (was_rounded_outwards ? 1 : 0);
  return static_cast<float>(__builtin_bit_cast(double, truncated | 1));
}

}  // namespace edgeflow
