// What the executor knows of a value before any shape is.
#pragma once

#include <cstdint>

namespace edgeflow {

// When a value is computed: once, whenever its stretch is planned, or in every run.
enum class Stage : uint8_t { kOnce, kPlanning, kRun };

struct ValueFacts {
  int32_t last_use = -1;  // a node's index; past the last node for the graph's outputs
  Stage stage = Stage::kRun;
};

}  // namespace edgeflow
