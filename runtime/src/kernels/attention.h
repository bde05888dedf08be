// Attention over keys and values that lie in a cache's tiles (see ops/cache.h).
//
// The sequence is cut into spans at fixed positions. A query's softmax is taken in each span alone,
// and the spans are merged in order. So its result depends neither on the other queries of its
// band, nor on which thread took which span.
#pragma once

#include "base/index.h"
#include "simd/isa.h"

namespace edgeflow {

// Positions in a tile of a cache, and in a span. The span's size is part of the op's rounding.
constexpr Index kTilePositions = 64;
constexpr Index kSpanPositions = 4 * kTilePositions;

// The keys or the values of one head. A tile of keys is [depth][kTilePositions], and a tile of
// values [kTilePositions][depth]. The last row of values may be read up to a multiple of
// kTilePositions.
struct HeadTiles {
  char* first;
  Index step;  // in bytes, from one tile to the next
  Index depth;
  bool is_float16;
};

// Queries that share a head of keys and values. Neither `first` nor `end` falls from row to row.
struct QueryBand {
  static constexpr Index kMostRows = 24;

  Index rows;
  // [rows][depth], already turned and scaled.
  const float* queries;
  // Unless it is 0, a score s becomes cap * tanh(s).
  float cap;
  // The positions that each query sees.
  Index first[kMostRows];
  Index end[kMostRows];
  // Null, or what to add to the query's score at each position.
  const float* masks[kMostRows];
};

// What one query has gathered from some spans. It is followed by the sum of the weighted values.
// All zeros stand for no position at all.
struct alignas(kCacheLine) Gathered {
  float peak;          // the largest score
  float total_weight;  // each weight is exp(score - peak)

  // How many of these a query takes up, with its sum.
  static EF_INLINE Index step(Index depth) {
    return 1 + round_up(depth, kTilePositions) / (kCacheLine / Index{sizeof(float)});
  }
  EF_INLINE float* sum() { return reinterpret_cast<float*>(this + 1); }
};

// The angles of one position. With no pairs, nothing is turned.
struct Rotation {
  const float* cosines = nullptr;
  const float* sines = nullptr;
  Index pairs = 0;
  // A pair is two neighbours, rather than one feature from each half.
  bool interleaved = false;
};

namespace EF_ISA {

// Turns the leading pairs of a head's features, and then multiplies all of them by `scale`.
void rotate_head(const float* from, Index depth, const Rotation& rotation, float scale, float* to);
// Writes to every `step`th element of `to`. It rounds to even, as a cast does.
void narrow_float16(const float* from, Index count, uint16_t* to, Index step);
// Gives what each query of the band gathers from the span of that number.
void attend_span(const HeadTiles& keys, const HeadTiles& values, const QueryBand& band, Index span,
                 Gathered* out);
// Adds a later span to what each of `rows` queries has gathered so far.
void merge_span(Gathered* span, Index rows, Index depth, Gathered* so_far);

}  // namespace EF_ISA
}  // namespace edgeflow
