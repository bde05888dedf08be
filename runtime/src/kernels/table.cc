#include "kernels/table.h"

#include "platform/cpu.h"
#include "simd/simd.h"

namespace edgeflow::EF_ISA {

void fill_float_kernels(Kernels& kernels) {
  kernels.float_tile = {tuning::product_rows(tuning::kProductVectors),
                        Index{tuning::kProductVectors} * kWidth};
  // An arena that is measured with the portable kernels must do on a microcontroller too.
  kernels.cache_bytes = tuning::kSpecializes ? cache_bytes() : kUsualCacheBytes;
#define EF_KERNEL EF_KERNEL_ASSIGNMENT
#include "kernels/list.inc"
#undef EF_KERNEL
}

}  // namespace edgeflow::EF_ISA
