// Neighbours in a row have different weights, while all rows share them. So filter_columns turns a
// tile on its side, with one row in each lane, and turns the results back.
#include "kernels/integer/pixels.h"

#include "kernels/integer/byte_loops.h"

namespace edgeflow::EF_ISA {
namespace {

static_assert(kPixelTileRows % kWidth == 0 && kPixelTileColumns % kBytes == 0);

constexpr int32_t kHalf = 1 << (kPixelFractionBits - 1);

EF_INLINE I add_weighted(I sum, I pixels, int32_t weight) {
  return wrapping_add(sum, wrapping_multiply(pixels, splat_int(weight)));
}

EF_INLINE I to_byte(I sum) {
  const I whole = sum >> kPixelFractionBits;
  const I positive = whole < 0 ? I{} : whole;
  return positive > 255 ? splat_int(255) : positive;
}

// Makes one vector in `columns` of each of the rows' first `bytes` bytes. Rows have `readable`.
void turn_on_side(const uint8_t* const (&rows)[kWidth], Index offset, Index bytes, Index readable,
                  int32_t* columns) {
  for (Index i = 0; i < bytes; i += kBytes) {
    const Index count = lesser(readable - i, kBytes);
    F words[kWidth];
    EF_UNROLL for (int row = 0; row < kWidth; ++row) {
      words[row] = bits_as<F>(load_first_bytes(rows[row] + offset + i, count));
    }
    transpose(words);
    EF_UNROLL for (int byte = 0; byte < kBytes; ++byte, columns += kWidth) {
      const Unsigned shifted = bits_as<Unsigned>(words[byte / 4]) >> (byte % 4 * 8);
      store_bytes(columns, bits_as<I>(shifted & 0xFF));
    }
  }
}

// The reverse, for the first `count` lanes.
void turn_back(const int32_t* columns, Index bytes, uint8_t* to, Index to_step, Index count) {
  for (Index i = 0; i < bytes; i += kBytes) {
    F words[kWidth];
    EF_UNROLL for (int word = 0; word < kWidth; ++word) {
      Unsigned packed = {};
      EF_UNROLL for (int bit = 0; bit < 32; bit += 8, columns += kWidth) {
        packed |= bits_as<Unsigned>(load_bytes(columns)) << bit;
      }
      words[word] = bits_as<F>(packed);
    }
    transpose(words);
    const Index length = lesser(bytes - i, kBytes);
    EF_UNROLL for (int row = 0; row < kWidth; ++row) {
      if (row < count) store_quarters<0, 4>(to + row * to_step + i, bits_as<I>(words[row]), length);
    }
  }
}

// The results from `begin` up to `end`. `columns` starts with the first that these read.
template <int kChannels>
void filter_tile(const PixelFilterBank bank, Index begin, Index end, const int32_t* columns,
                 int32_t* results) {
  constexpr Index kPixel = Index{kChannels} * kWidth;
  const int32_t* weights = bank.weights + begin * bank.taps;
  const Index origin = bank.firsts[begin];
  for (Index i = begin; i < end; ++i, weights += bank.taps, results += kPixel) {
    const int32_t* pixel = columns + (bank.firsts[i] - origin) * kPixel;
    I sums[kChannels];
    EF_UNROLL for (I& sum : sums) sum = splat_int(kHalf);
    for (Index tap = 0; tap < bank.taps; ++tap, pixel += kPixel) {
      EF_UNROLL for (Index channel = 0; channel < kChannels; ++channel) {
        sums[channel] =
            add_weighted(sums[channel], load_bytes(pixel + channel * kWidth), weights[tap]);
      }
    }
    EF_UNROLL for (Index channel = 0; channel < kChannels; ++channel) {
      store_bytes(results + channel * kWidth, to_byte(sums[channel]));
    }
  }
}

}  // namespace

void filter_columns(const PixelFilterBank& bank, const PixelRows& rows, Index count, Index channels,
                    int32_t* scratch) {
  int32_t* const results = scratch;
  int32_t* const columns = scratch + kPixelTileColumns * channels * kWidth;
  const auto filter = channels == 3 ? filter_tile<3> : filter_tile<1>;
  for (Index top = 0; top < count; top += kWidth) {
    // Spare lanes repeat the last row.
    const uint8_t* sources[kWidth];
    for (int lane = 0; lane < kWidth; ++lane) {
      sources[lane] = rows.from + lesser(top + lane, count - 1) * rows.from_step;
    }
    for (Index begin = 0; begin < bank.results; begin += kPixelTileColumns) {
      const Index end = lesser(begin + kPixelTileColumns, bank.results);
      const Index offset = bank.firsts[begin] * channels;
      turn_on_side(sources, offset, bank.reach(end) * channels - offset,
                   bank.reach(bank.results) * channels - offset, columns);
      filter(bank, begin, end, columns, results);
      turn_back(results, (end - begin) * channels, rows.to + top * rows.to_step + begin * channels,
                rows.to_step, count - top);
    }
  }
}

void filter_rows(const PixelFilterBank& bank, const PixelRows& rows, Index begin, Index end,
                 Index bytes) {
  const Narrower narrow(ByteRange{});
  const Index taps = bank.taps;
  const Index step = rows.from_step;
  for (Index row = begin; row < end; ++row) {
    const uint8_t* const from = rows.from + bank.firsts[row] * step;
    const int32_t* const weights = bank.weights + row * taps;
    uint8_t* const to = rows.to + row * rows.to_step;
    // Four vectors at a time share each weight, and make_bytes does the rest.
    Index done = 0;
    for (; done + kBytes <= bytes; done += kBytes) {
      I sums[4];
      EF_UNROLL for (I& sum : sums) sum = splat_int(kHalf);
      for (Index tap = 0; tap < taps; ++tap) {
        EF_UNROLL for (Index part = 0; part < 4; ++part) {
          const I pixels = load_unsigned(from + tap * step + done + part * kWidth);
          sums[part] = add_weighted(sums[part], pixels, weights[tap]);
        }
      }
      EF_UNROLL for (I& sum : sums) sum >>= kPixelFractionBits;
      store_bytes(to + done, narrow(sums[0], sums[1], sums[2], sums[3]));
    }
    make_bytes(to + done, bytes - done, narrow, 0, [&](Index i, Index lanes) {
      I sum = splat_int(kHalf);
      for (Index tap = 0; tap < taps; ++tap) {
        const I pixels = load_first_unsigned(from + tap * step + done + i, lanes);
        sum = add_weighted(sum, pixels, weights[tap]);
      }
      return sum >> kPixelFractionBits;
    });
  }
}

}  // namespace edgeflow::EF_ISA
