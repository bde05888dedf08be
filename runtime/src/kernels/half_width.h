// The kernels that a layer takes if its channels fill at most half a vector.
//
// AVX-512 leaves such a layer to AVX2. It then needs no masks, and a core that runs a wide vector
// as two halves, such as a Zen 4, takes half the time. Every instruction set gives the same bits.
#pragma once

#include "kernels/depthwise.h"
#include "kernels/gemm.h"
#include "simd/simd.h"

// A set's tuning.h defines this as the name of the set whose vectors are half as wide as its own.
#if defined(EF_HALF_WIDTH_ISA)
namespace edgeflow::EF_HALF_WIDTH_ISA {

decltype(EF_ISA::depthwise_lines) depthwise_lines;
decltype(EF_ISA::multiply) multiply;

}  // namespace edgeflow::EF_HALF_WIDTH_ISA
#endif
