// What `cached_attention` plans, and the part of it that computes.
#pragma once

#include "ops/cache.h"
#include "ops/op.h"

namespace edgeflow::ops::cached_attention {

constexpr Index kBandRows = QueryBand::kMostRows;
// How many spans the threads share out before those are merged. It bounds the scratch.
constexpr Index kSpansPerRound = 32;

struct Plan {
  Attributes attributes;
  Index batch;
  Index tokens;
  Index query_heads;
  Index shared_heads;
  Index depth;
  Index value_depth;
  // The operand `length`, or 0.
  Index least_length;
  Index mask_steps[4];
  // Set where there are too few queries to keep the threads busy.
  bool shares_spans;
  // For the keys and the values, where their past is plain.
  Cache copies[2];

  // From here on a "head" is a shared one, and counts through the whole batch. Its "rows" are its
  // queries, token by token.
  Index heads() const { return batch * shared_heads; }
  Index sharing() const { return query_heads / shared_heads; }
  Index rows() const { return tokens * sharing(); }
  Index band_rows() const { return lesser(rows(), kBandRows); }
  // The room for what one band of rows gathers, in units of Gathered.
  Index band_step() const { return band_rows() * Gathered::step(value_depth); }
  // The arithmetic for queries that each see so many positions.
  double operations(Index positions) const {
    return 2.0 * static_cast<double>(heads() * rows()) * static_cast<double>(positions) *
           static_cast<double>(depth + value_depth);
  }
};

inline Index present_length(const Op& op, Index past_length) {
  const Plan& plan = op.plan<Plan>();
  return op.optional(kLength) ? greater(plan.least_length, past_length) : past_length + plan.tokens;
}

// Appends to the caches, which it leaves uncommitted, and writes the op's first result.
Status append_and_attend(Op& op, Cache& keys, Cache& values);

}  // namespace edgeflow::ops::cached_attention
