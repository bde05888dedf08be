// Runs neighbouring ops depth first, a band of an image's lines at a time, so that a large tensor
// between two of them never exists in full: each thread keeps a ring of its last few lines, which
// stays in the cache. Bands change no result.
#pragma once

#include "executor/executor.h"

namespace edgeflow {

class LineChain {
 public:
  // Finds the chains among the prepared ops from `first` to `end`. A chain runs when its last op
  // would, and the results of the others hold rings.
  static void link(Op* ops, const Stage* stages, const ValueFacts* facts, Index first, Index end);
  static Index ring_bytes(const Op& op);
  static void run(const Op& last);

 private:
  struct Ring;

  static bool feeds(const Op& op, const Op& next, const ValueFacts* facts, Index next_place);
  static bool can_wait_for(const Op& op, const Op& other);
  static void finish(Op& last);
  static Index size_rings(Op& last, Index band);
  static Ring& ring_of(const Op& op, int thread);
  static void compute(const Op& op, const LineBand& band);
  static LineRing fill(const Op& op, LineBand wanted, bool lines_overlap);
};

}  // namespace edgeflow
