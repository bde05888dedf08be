#include "kernels/integer/winograd.h"

#include "simd/integer.h"

namespace edgeflow::EF_ISA {
namespace {

// Both wrap. Inputs come to at most 100 * 255 in size, and weights to 144 * 128.
using Shorts = VectorOf<uint16_t, 2 * kWidth>::Type;
using Sums = Unsigned;

constexpr int kVectors = 2;
constexpr Index kColumns = Index{kVectors} * kWidth;
constexpr Index kWeightStep = kWinogradChannels * kColumns * 2;

template <typename Vector>
EF_INLINE Vector load_as(const void* from) {
  return bits_as<Vector>(load_bytes(from));
}
template <typename Vector>
EF_INLINE void store_as(void* to, Vector x) {
  store_bytes(to, bits_as<I>(x));
}

// Each of the three transforms along one axis. It is applied along both.
EF_INLINE void transform_pixels(const Shorts (&d)[6], Shorts (&to)[6]) {
  const Shorts even = d[4] - (d[2] << 2);
  const Shorts odd = d[3] - (d[1] << 2);
  const Shorts near_even = d[4] - d[2];
  const Shorts near_odd = d[3] - d[1];
  to[0] = ((d[0] - d[2]) << 2) + near_even;
  to[1] = even + odd;
  to[2] = even - odd;
  to[3] = near_even + near_odd + near_odd;
  to[4] = near_even - near_odd - near_odd;
  to[5] = d[5] - d[3] - (near_odd << 2);
}

constexpr int16_t kTapFactors[6][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                       {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};

[[maybe_unused]] EF_INLINE void transform_taps(const Shorts (&g)[3], Shorts (&to)[6]) {
  const Shorts ends = g[0] + g[2];
  const Shorts weighted_ends = g[0] + (g[2] << 2);
  to[0] = g[0] * 6;
  to[1] = -((ends + g[1]) << 2);
  to[2] = (g[1] - ends) << 2;
  to[3] = weighted_ends + g[1] + g[1];
  to[4] = weighted_ends - g[1] - g[1];
  to[5] = g[2] * 6;
}

EF_INLINE void transform_sums(const Sums (&m)[6], Sums (&to)[4]) {
  const Sums near_even = m[1] + m[2];
  const Sums near_odd = m[1] - m[2];
  const Sums even = m[3] + m[4];
  const Sums odd = m[3] - m[4];
  to[0] = m[0] + near_even + even;
  to[1] = near_odd + odd + odd;
  to[2] = near_even + (even << 2);
  to[3] = near_odd + (odd << 3) + (m[5] << 2);
}

// To [place][tile][channel].
void transform_input(const uint8_t* staged, const WinogradBand& band, uint8_t* to) {
  const Index pixel = 2 * band.channels;
  const Index line = band.staged_width() * pixel;
  const Index step = band.input_step();
  const Index across = band.tiles_across();
  for (Index tile = 0; tile < band.tiles(); ++tile, to += pixel) {
    const uint8_t* corner = staged + (tile / across * line + tile % across * pixel) * kWinogradTile;
    for (Index at = 0; at < pixel; at += kBytes) {
      Shorts columns[6][6];
      EF_UNROLL for (int x = 0; x < 6; ++x) {
        Shorts d[6];
        EF_UNROLL for (int y = 0; y < 6; ++y) d[y] =
            load_as<Shorts>(corner + y * line + x * pixel + at);
        transform_pixels(d, columns[x]);
      }
      uint8_t* place = to + at;
      EF_UNROLL for (int y = 0; y < 6; ++y) {
        Shorts d[6];
        Shorts row[6];
        EF_UNROLL for (int x = 0; x < 6; ++x) d[x] = columns[x][y];
        transform_pixels(d, row);
        EF_UNROLL for (int x = 0; x < 6; ++x, place += step) store_as(place, row[x]);
      }
    }
  }
}

// One row of six places for some channels, to [place][pair of channels][vector].
template <typename Dot>
void transform_weights(const IntegerProduct& product, Index column, int row, Index channel,
                       Index channels, uint8_t* to) {
  const Index quads = channels / 4;
  const Index tap_step = product.quads / 9 * kQuadBytes;
  Shorts factors[3];
  for (int y = 0; y < 3; ++y) factors[y] = Shorts{} + static_cast<uint16_t>(kTapFactors[row][y]);
  for (int v = 0; v < kVectors; ++v, column += kWidth) {
    const int8_t* from = product.weights + column % kPanelWidth * 4 +
                         (column / kPanelWidth * product.quads + channel / 4) * kQuadBytes;
    for (Index q = 0; q < quads; ++q, from += kQuadBytes) {
      Shorts taps[2][3] = {};
      EF_UNROLL for (int tap = 0; tap < 9; ++tap) {
        I pairs[2];
        Dot::widen(load_bytes(from + tap * tap_step), pairs[0], pairs[1]);
        EF_UNROLL for (int word = 0; word < 2; ++word) {
          taps[word][tap % 3] += bits_as<Shorts>(pairs[word]) * factors[tap / 3];
        }
      }
      EF_UNROLL for (int word = 0; word < 2; ++word) {
        Shorts places[6];
        transform_taps(taps[word], places);
        uint8_t* place = to + ((2 * q + word) * kVectors + v) * kBytes;
        EF_UNROLL for (int x = 0; x < 6; ++x) store_as(place + x * kWeightStep, places[x]);
      }
    }
  }
}

// One place's product. Its sums go to [tile][vector].
struct Place {
  const uint8_t* inputs;
  const uint8_t* weights;
  uint8_t* sums;
  Index pixel;
  // Of each pixel.
  Index bytes;
  Index tiles;
  bool continues;
};

template <typename Dot, int kRows>
EF_INLINE void multiply_rows(Place& place) {
  const Index pixel = place.pixel;
  for (; place.tiles >= kRows; place.tiles -= kRows, place.inputs += kRows * pixel) {
    typename Dot::Sum sums[kRows * kVectors];
    EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i] = Dot::start(place.continues ? load_bytes(place.sums + i * kBytes) : I{});
    }
    const uint8_t* weights = place.weights;
    for (const uint8_t* from = place.inputs; from < place.inputs + place.bytes; from += 4) {
      I right[kVectors];
      EF_UNROLL for (int v = 0; v < kVectors; ++v, weights += kBytes) right[v] =
          load_bytes(weights);
      EF_UNROLL for (int r = 0; r < kRows; ++r) {
        const auto x = splat_word(from + r * pixel);
        EF_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[r * kVectors + v] = Dot::add(sums[r * kVectors + v], x, right[v]);
        }
      }
    }
    EF_UNROLL for (int i = 0; i < kRows * kVectors; ++i, place.sums += kBytes) {
      store_bytes(place.sums, Dot::total(sums[i]));
    }
  }
}

template <typename Dot>
[[gnu::noinline]] void multiply_place(Place place) {
  constexpr int kRows = Dot::rows_for(kVectors);
  multiply_rows<Dot, kRows>(place);
  if constexpr (kRows > 4) multiply_rows<Dot, 4>(place);
  multiply_rows<Dot, 2>(place);
}

// One vector of one tile, to its place in four lines of [pixel][vector].
EF_INLINE void transform_tile(const uint8_t* from, Index step, I start, uint8_t* to, Index line) {
  constexpr uint32_t kInverseOfNine = 0x38E38E39;
  Sums rows[6][4];
  EF_UNROLL for (auto& row : rows) {
    Sums m[6];
    EF_UNROLL for (int x = 0; x < 6; ++x, from += step) m[x] = load_as<Sums>(from);
    transform_sums(m, row);
  }
  EF_UNROLL for (int x = 0; x < 4; ++x) {
    Sums m[6];
    Sums column[4];
    EF_UNROLL for (int y = 0; y < 6; ++y) m[y] = rows[y][x];
    transform_sums(m, column);
    EF_UNROLL for (int y = 0; y < 4; ++y) {
      store_bytes(to + y * line + x * kVectors * kBytes,
                  wrapping_add(bits_as<I>(column[y] * kInverseOfNine) >> 6, start));
    }
  }
}

void finish_strip(const IntegerProduct& product, const WinogradBand& band, Index column,
                  const uint8_t* sums, uint8_t* lines) {
  const Index step = band.sum_step(kColumns);
  const Index line_step = band.line_step(kColumns);
  for (Index top = 0; top < band.lines; top += kWinogradTile) {
    for (Index i = 0; i < band.tiles_across() * kVectors; ++i, sums += kBytes) {
      const Index v = i % kVectors;
      const I start =
          product.bytes.out ? load_bytes(product.column_terms + column + v * kWidth) : I{};
      transform_tile(sums, step, start, lines + ((i - v) * kWinogradTile + v) * kBytes, line_step);
    }
    for (Index y = 0; y < lesser(kWinogradTile, band.lines - top); ++y) {
      finish_two_vectors(product, column, lines + y * line_step, (top + y) * band.width,
                         band.width);
    }
  }
}

template <typename Dot>
void multiply_strip(const IntegerProduct& product, const WinogradBand& band, Index column,
                    const uint8_t* inputs, uint8_t* sums, uint8_t* weights) {
  const Index input_step = band.input_step();
  const Index sum_step = band.sum_step(kColumns);
  // Each product fetches a piece of the next strip's weights.
  const Index strip_bytes = product.quads * 4 * kColumns;
  const int8_t* own = product.weights + column * product.quads * 4;
  Index fetched = 0;
  for (int row = 0; row < 6; ++row) {
    for (Index channel = 0; channel < band.channels; channel += kWinogradChannels) {
      const Index channels = lesser(kWinogradChannels, band.channels - channel);
      transform_weights<Dot>(product, column, row, channel, channels, weights);
      for (int x = 0, place = 6 * row; x < 6; ++x, ++place) {
        for (const Index end = fetched + channels * kColumns / 4; fetched < end;
             fetched += kCacheLine) {
          prefetch(own, strip_bytes + fetched);
        }
        multiply_place<Dot>({inputs + place * input_step + 2 * channel, weights + x * kWeightStep,
                             sums + place * sum_step, 2 * band.channels, 2 * channels,
                             round_up(band.tiles(), 2), channel > 0});
      }
    }
  }
}

template <typename Dot>
void convolve(const IntegerProduct& product, const WinogradBand& band, Index first, Index end,
              uint8_t* inputs) {
  uint8_t* const sums = inputs + kWinogradPlaces * band.input_step();
  uint8_t* const weights = sums + kWinogradPlaces * band.sum_step(kColumns);
  transform_input(product.left, band, inputs);
  for (Index column = first; column < end; column += kColumns) {
    if constexpr (Dot::kDepth == 2)
      multiply_strip<Dot>(product, band, column, inputs, sums, weights);
    finish_strip(product, band, column, sums, weights + 6 * kWeightStep);
  }
}

}  // namespace

bool winograd_is_faster(const WinogradBand& band, Index columns, Encoding direct) {
  if (PairDot::kDepth != 2 || shift_of(direct) || columns % round_up(kColumns, kPanelWidth)) {
    return false;
  }
  // In products of int16 for each pair of a channel and a column, as measured on x86.
  const bool may_saturate = largest_exact_pair(QuadDot{}) <= 128;
  const float speed = direct == Encoding::kWide ? 1 : may_saturate ? 1.25F : 2;
  constexpr float kWeightCost = 5;
  constexpr float kInputCost = 160;
  constexpr float kSumCost = 240;
  const auto tiles = static_cast<float>(band.tiles());
  const float transforms =
      kInputCost / static_cast<float>(columns) + kSumCost / static_cast<float>(band.channels);
  return kWinogradPlaces * (tiles + kWeightCost) + tiles * transforms <
         0.9F * static_cast<float>(9 * band.lines * band.width) / speed;
}

void winograd_integers(const IntegerProduct& product, const WinogradBand& band, Index first_column,
                       Index end_column, uint8_t* scratch) {
  if (PairDot::kDepth == 2) convolve<PairDot>(product, band, first_column, end_column, scratch);
}

}  // namespace edgeflow::EF_ISA
