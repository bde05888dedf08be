// Philox 4x32-10 (Salmon et al., 2011).
#pragma once

#include "base/index.h"
#include "simd/isa.h"

namespace edgeflow {

namespace EF_ISA {

// Elements `begin` (a multiple of 4) up to `end` of a draw, uniform in [0, 1), into
// out[begin...].
void random_uniform(uint64_t seed, uint64_t draw, Index begin, Index end, float* out);

}  // namespace EF_ISA
}  // namespace edgeflow
