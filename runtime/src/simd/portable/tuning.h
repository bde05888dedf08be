// How the kernels are cut and scheduled on the portable path, which microcontrollers run too.
//
// This file says what each trait means. Every instruction set gives them all, and none of them
// changes a result.
#pragma once

#include "base/index.h"

namespace edgeflow::EF_ISA::tuning {

// Whether kernels have variants for common shapes, and buffers on the stack to batch their work.
// Without them the code is small, and so is the stack.
constexpr bool kSpecializes = false;
// Independent chains of multiply-adds that a loop needs to hide their latency.
constexpr int kChains = 1;

// A tile of the float product is up to kProductVectors vectors wide, and product_rows(its width)
// high. Its sums, one row of the right operand and one element of the left fill the registers.
constexpr int kProductVectors = 4;
constexpr int product_rows(int /*vectors*/) { return 2; }
// A tile of one vector waits on its loads. If this is set, five vectors go as three and two.
constexpr bool kAvoidsNarrowTiles = false;
// The steps along the depth in one round of that tile's loop. With more, the loop's own
// instructions leave more of the core to the multiply-adds, and to another thread that shares it.
constexpr int kProductSteps = 1;

// A product skips the zeros of its left operand where at most kSparsePercent of it is not zero. It
// then sums one row of up to kSparseVectors, and loads a vector for each multiply-add. With 0 it
// never does; else floats.h gives nonzero_lanes(x), with bit i set where lane i is not 0.
constexpr int kSparseVectors = 0;
constexpr int kSparsePercent = 0;

// The pixels in a tile of kernels/small_groups.h. With 0 that kernel is never used; else floats.h
// gives permute(x, places), whose lane i is lane places[i] of x.
constexpr int kSmallGroupRows = 0;

// Where QuadDot saturates, whether to trade multiplications for additions. The set's integers.h
// then gives what kernels/integer/fewer_multiplies.h needs.
constexpr bool kSparesMultiplier = false;
// Where it is exact, whether narrow strips take kernels/integer/lone_row.h and paired_quads.h.
constexpr bool kNarrowLoops = false;

// The tile of the product in blocks. Each of its sums is held both as integers and as floats.
constexpr int kBlockRows = 1;
constexpr int kBlockVectors = 1;

// The tile of the products inside a float Winograd convolution.
constexpr int kWinogradRows = 2;
constexpr int kWinogradVectors = 2;
// Whether the registers hold 24 sums beside six vectors of weights, so that a small image's
// transformed weights need not be stored.
constexpr bool kWinogradKeepsSums = false;

// Whether to prefetch the next weights inside a product's tile, the next compressed weights, and
// the residual of an integer product.
constexpr bool kPrefetchesInTiles = false;
constexpr bool kPrefetchesCompressed = false;
constexpr bool kPrefetchesResidual = false;

}  // namespace edgeflow::EF_ISA::tuning
