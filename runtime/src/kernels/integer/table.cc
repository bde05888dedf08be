#include "kernels/table.h"

#include "simd/integer.h"

namespace edgeflow::EF_ISA {

void fill_integer_kernels(Kernels& kernels) {
  kernels.saves_memory = !tuning::kSpecializes;
  kernels.integer_tile = {QuadDot::rows_for(QuadDot::kMostVectors),
                          Index{QuadDot::kMostVectors} * kWidth};
#define EF_KERNEL EF_KERNEL_ASSIGNMENT
#include "kernels/integer/list.inc"
#undef EF_KERNEL
}

}  // namespace edgeflow::EF_ISA
