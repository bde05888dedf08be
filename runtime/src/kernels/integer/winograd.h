// A 3x3 convolution of bytes by Winograd's F(4x4, 3x3) in int16, which needs a quarter of the
// products. Its sums are exactly the direct ones, so the runtime is free to choose it.
//
// The transforms are scaled to whole numbers, and so give 576 times each sum, modulo 2^32. Since 9
// has an inverse there, that tells the sum modulo 2^26, which is all of it if it is small enough.
#pragma once

#include "kernels/integer/product.h"

namespace edgeflow {

constexpr Index kWinogradTile = 4;
// The products for each tile, input channel and column.
constexpr Index kWinogradPlaces = 36;
// No instruction set computes more columns at once.
constexpr Index kWinogradColumns = 32;
// The weights of so many channels are transformed at a time, and then stay in the L1 cache.
constexpr Index kWinogradChannels = 64;

// Some lines of results. Their input is staged as int16, and padded to whole tiles.
struct WinogradBand {
  Index lines = 0;
  Index width = 0;
  Index channels = 0;

  EF_INLINE Index tiles_across() const { return divide_up(width, kWinogradTile); }
  EF_INLINE Index tiles() const { return divide_up(lines, kWinogradTile) * tiles_across(); }
  EF_INLINE Index staged_width() const { return round_up(width, kWinogradTile) + 2; }
  EF_INLINE Index staged_lines() const { return round_up(lines, kWinogradTile) + 2; }

  // Bytes for one place, with room for an even number of tiles. The extra cache line takes what is
  // written past the end, and puts the places into different sets of the cache.
  EF_INLINE Index input_step() const { return padded(round_up(tiles(), 2) * channels * 2); }
  EF_INLINE Index sum_step(Index columns) const {
    return padded(round_up(tiles(), 2) * columns * 4);
  }
  EF_INLINE Index line_step(Index columns) const {
    return round_up(width, kWinogradTile) * columns * 4;
  }
  EF_INLINE Index scratch_bytes() const {
    return kWinogradPlaces * (input_step() + sum_step(kWinogradColumns)) +
           6 * kWinogradChannels * kWinogradColumns * 2 +
           kWinogradTile * line_step(kWinogradColumns);
  }

 private:
  static EF_INLINE Index padded(Index bytes) { return round_up(bytes, kCacheLine) + kCacheLine; }
};

namespace EF_ISA {

// Whether it beats the direct product on such bands. The channels are a multiple of 4.
bool winograd_is_faster(const WinogradBand& band, Index columns, Encoding direct);
// Whether no sum with these weights, in whole panels, can reach 2^25 in size.
bool winograd_is_exact(const int8_t* weights, Index quads, Index columns);
// The product's `left` is the staged band, and its offsets are not used.
void winograd_integers(const IntegerProduct& product, const WinogradBand& band, Index first_column,
                       Index end_column, uint8_t* scratch);

}  // namespace EF_ISA
}  // namespace edgeflow
