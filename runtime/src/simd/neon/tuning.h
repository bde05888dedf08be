// NEON has 32 registers of 4 floats. simd/portable/tuning.h explains each trait.
#pragma once

#include "base/index.h"

namespace edgeflow::EF_ISA::tuning {

constexpr bool kSpecializes = true;
constexpr int kChains = 4;

constexpr int kProductVectors = 4;
constexpr int product_rows(int /*vectors*/) { return 6; }
constexpr bool kAvoidsNarrowTiles = false;
constexpr int kProductSteps = 1;

constexpr int kSparseVectors = 0;
constexpr int kSparsePercent = 0;

constexpr int kSmallGroupRows = 0;

constexpr bool kSparesMultiplier = false;
constexpr bool kNarrowLoops = false;

constexpr int kBlockRows = 3;
constexpr int kBlockVectors = 4;

constexpr int kWinogradRows = 6;
constexpr int kWinogradVectors = 4;
constexpr bool kWinogradKeepsSums = false;

constexpr bool kPrefetchesInTiles = false;
constexpr bool kPrefetchesCompressed = true;
constexpr bool kPrefetchesResidual = false;

}  // namespace edgeflow::EF_ISA::tuning
