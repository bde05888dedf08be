// Chooses line chains for the smallest arena, where memory is scarce. line_chain.h runs them.
//
// Such a chain computes one line at a time, so each ring holds only the lines under one window.
// That is a little slower than whole ops. So ops are chained only where they would otherwise be the
// arena's peak, and no further than the lowest peak that any choice of chains can reach.
//
// In a residual block, the last op adds the tensor that the first one reads. Its result may still
// go over that tensor, if the first op is always far enough ahead never to read those lines again.
#pragma once

#include "executor/step.h"

namespace edgeflow {

// Whether the prepared steps from `first` to `end` should save memory, and are all on one thread.
bool suits_frugal_chains(const Step* steps, Index first, Index end);

// Sets their links. `workspace` has room for two int64s for each step, and two more.
void link_frugal_chains(Step* steps, const ValueFacts* facts, Index first, Index end,
                        char* workspace);

}  // namespace edgeflow
