// The kernels of one instruction set, as a table. Each interpreter holds one, and ops call every
// kernel through it: op.kernels().multiply(...).
//
// Kernels know pointers and strides, not tensors. Strides count elements. To add a kernel, declare
// it in namespace EF_ISA, and run runtime/schema/generate_ops.py, which writes kernels/list.inc.
// An integer kernel is named by hand, in kernels/integer/list.inc.
#pragma once

#include "base/config.h"
#include "kernels/activation.h"
#include "kernels/attention.h"
#include "kernels/depthwise.h"
#include "kernels/elementwise.h"
#include "kernels/gemm.h"
#include "kernels/integer/blocks.h"
#include "kernels/integer/depthwise.h"
#include "kernels/integer/elementwise.h"
#include "kernels/integer/pixels.h"
#include "kernels/integer/product.h"
#include "kernels/integer/quantization.h"
#include "kernels/integer/shorts.h"
#include "kernels/integer/staging.h"
#include "kernels/integer/winograd.h"
#include "kernels/movement.h"
#include "kernels/normalization.h"
#include "kernels/planar.h"
#include "kernels/pooling.h"
#include "kernels/random.h"
#include "kernels/reduction.h"
#include "kernels/small_groups.h"
#include "kernels/widening.h"
#include "kernels/winograd.h"

#if EF_CORTEX_M_KERNELS
#include "kernels/cortex_m/kernels.h"
#endif

namespace edgeflow {

// The block of results that a product's innermost loop keeps in registers.
struct Tile {
  Index rows = 1;
  Index columns = 1;
};

// A pointer would keep its kernel in the program. So a build for one instruction set has constants
// in their place, and the linker drops the kernels that a firmware's ops do not call.
#if EF_CORTEX_M_KERNELS
#define EF_KERNEL_MEMBER(name) static constexpr auto name = &cortex_m::name;
#define EF_KERNEL_ASSIGNMENT(name)
#elif EF_ONE_INSTRUCTION_SET
#define EF_KERNEL_MEMBER(name) static constexpr auto name = &EF_ISA::name;
#define EF_KERNEL_ASSIGNMENT(name)
#else
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define EF_KERNEL_MEMBER(name) decltype(&EF_ISA::name) name = nullptr;
#define EF_KERNEL_ASSIGNMENT(name) kernels.name = name;
#endif

struct Kernels {
  // As EDGEFLOW_ISA spells it.
  const char* instruction_set = "";
  // Whether ops and line chains are planned for the smallest arena, rather than for a cache. It is
  // set with the portable kernels, so that a computer can measure a microcontroller's arena.
  bool saves_memory = false;
  // The widest tiles.
  Tile float_tile;
  Tile integer_tile;
  // The second-level cache that ops size their blocks for.
  Index cache_bytes = 0;

#define EF_KERNEL EF_KERNEL_MEMBER
#include "kernels/integer/list.inc"
#include "kernels/list.inc"
#undef EF_KERNEL
};

namespace EF_ISA {

// Each fills in its half of the table. The halves may come from different instruction sets.
void fill_float_kernels(Kernels& kernels);
void fill_integer_kernels(Kernels& kernels);

}  // namespace EF_ISA
}  // namespace edgeflow
