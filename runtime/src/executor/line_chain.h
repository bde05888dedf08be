// Runs neighbouring ops depth first, so that a large tensor between them never exists in full.
//
// Take a 1x1 convolution A, then a 3x3 convolution B, with bands of two lines. Each thread keeps
// the last four lines of A's result in a ring, which stays in its cache:
//
//     B's band    reads A's lines    so A computes    and the ring holds
//     0 and 1     0 to 2             0, 1, 2          0  1  2  -
//     2 and 3     1 to 4             3, 4             4  1  2  3
//     4 and 5     3 to 6             5, 6             4  5  6  3
//
// If A is fed by a chained op too, each of its bands is filled in the same way. Where two threads'
// shares meet, both compute the lines that they have in common. Bands change no result.
//
// An elementwise step, such as a PReLU, needs no ring before it. Its producer writes a few lines
// straight to where its own results go, and it changes them there.
//
// Where memory is scarce, frugal_chains.h chooses the chains instead.
//
// An op joins chains by calling `offer_lines` in its `prepare`.
#pragma once

#include "executor/step.h"

namespace edgeflow {

// Finds the chains among the prepared steps from `first` to `end`, and sets their links.
void link_line_chains(Step* steps, const ValueFacts* facts, Index first, Index end);

// The result of each step but a chain's last holds one ring of this size for each thread.
Index ring_bytes(const Step& step);

// Computes the whole chain that ends with this step.
void run_line_chain(const Step& last);

}  // namespace edgeflow
