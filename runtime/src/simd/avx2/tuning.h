// AVX2 has 16 registers of 8 floats. simd/portable/tuning.h explains each trait.
#pragma once

#include "base/index.h"

namespace edgeflow::EF_ISA::tuning {

constexpr bool kSpecializes = true;
constexpr int kChains = 4;

constexpr int kProductVectors = 2;
constexpr int product_rows(int vectors) { return vectors == kProductVectors ? 6 : 8; }
constexpr bool kAvoidsNarrowTiles = false;
constexpr int kProductSteps = 4;

constexpr int kSparseVectors = 12;
constexpr int kSparsePercent = 58;

constexpr int kSmallGroupRows = 0;

constexpr bool kSparesMultiplier = true;
constexpr bool kNarrowLoops = true;

constexpr int kBlockRows = 4;
constexpr int kBlockVectors = 2;

constexpr int kWinogradRows = 6;
constexpr int kWinogradVectors = 2;
constexpr bool kWinogradKeepsSums = false;

constexpr bool kPrefetchesInTiles = true;
constexpr bool kPrefetchesCompressed = true;
constexpr bool kPrefetchesResidual = false;

}  // namespace edgeflow::EF_ISA::tuning
