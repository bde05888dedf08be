// What the executor knows of each node and each value of a graph.
#pragma once

#include <cstdint>

#include "ops/op.h"

namespace edgeflow {

// When a value is computed: once, whenever its segment is planned, or in every run.
enum class Stage : uint8_t { kOnce, kPlanning, kRun };

struct ValueFacts {
  int32_t last_use = -1;  // a node's index; past the last node for the graph's outputs
  Stage stage = Stage::kRun;
};

struct Step;

// A step's place in a line chain. All zeros for a step that is in none.
struct ChainLink {
  // The step whose lines this one reads, or null for the first of the chain.
  Step* producer = nullptr;
  // The lines that its ring holds; for the last step, the most that it computes at once.
  Index band_lines = 0;
  // Unless it is 0, the operand of the last step that the chain's result may go over.
  uint8_t overwritten_operand = 0;
  // How many nodes later the chain's last step is. This one runs only then.
  int32_t delay = 0;
  // This step works in place on its producer's lines, so the producer has no ring.
  bool in_place = false;
};

// One node's op, and what the executor has decided about it.
struct Step {
  Op op;
  ChainLink chain;
  // The results and scratch of a step that is computed before the run.
  Buffer early_memory;
  Stage stage = Stage::kRun;
  // Its result may be written over an input of the graph, as a new state is over the old.
  bool overwrites_input = false;
  // False once an earlier step may have overwritten an input.
  bool cancellable = true;

  bool is_control_flow() const { return op.node().op->kind == OpDefinition::kControl; }
  bool is_view() const { return op.requests().is_view(); }
};

}  // namespace edgeflow
