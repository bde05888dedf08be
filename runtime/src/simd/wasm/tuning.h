// WebAssembly's host may be an x86 processor, so its tiles suit 16 registers of 4 floats.
// simd/portable/tuning.h explains each trait.
#pragma once

#include "base/index.h"

namespace edgeflow::EF_ISA::tuning {

constexpr bool kSpecializes = true;
constexpr int kChains = 4;

// A tile is a whole panel wide, so that it uses all of each cache line: there is no prefetching.
constexpr int kProductVectors = 4;
constexpr int product_rows(int vectors) { return vectors > 2 ? 2 : 4; }
constexpr bool kAvoidsNarrowTiles = false;
constexpr int kProductSteps = 1;

constexpr int kSparseVectors = 0;
constexpr int kSparsePercent = 0;

constexpr int kSmallGroupRows = 0;

constexpr bool kSparesMultiplier = false;
constexpr bool kNarrowLoops = false;

constexpr int kBlockRows = 3;
constexpr int kBlockVectors = 2;

constexpr int kWinogradRows = 4;
constexpr int kWinogradVectors = 2;
constexpr bool kWinogradKeepsSums = false;

constexpr bool kPrefetchesInTiles = false;
constexpr bool kPrefetchesCompressed = true;
constexpr bool kPrefetchesResidual = false;

}  // namespace edgeflow::EF_ISA::tuning
