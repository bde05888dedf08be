// AVX-512 has 32 registers of 16 floats. simd/portable/tuning.h explains each trait.
#pragma once

#include "base/index.h"

#define EF_HALF_WIDTH_ISA avx2  // see kernels/half_width.h

namespace edgeflow::EF_ISA::tuning {

constexpr bool kSpecializes = true;
constexpr int kChains = 4;

constexpr int kProductVectors = 4;
constexpr int product_rows(int vectors) { return vectors == kProductVectors ? 6 : 8; }
constexpr bool kAvoidsNarrowTiles = true;
constexpr int kProductSteps = 4;

constexpr int kSparseVectors = 8;
constexpr int kSparsePercent = 40;

constexpr int kSmallGroupRows = 14;

constexpr bool kSparesMultiplier = false;
constexpr bool kNarrowLoops = true;

constexpr int kBlockRows = 6;
constexpr int kBlockVectors = 2;

constexpr int kWinogradRows = 12;
constexpr int kWinogradVectors = 2;
constexpr bool kWinogradKeepsSums = true;

constexpr bool kPrefetchesInTiles = true;
constexpr bool kPrefetchesCompressed = true;
constexpr bool kPrefetchesResidual = true;

}  // namespace edgeflow::EF_ISA::tuning
