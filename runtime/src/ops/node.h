// One use of an op in a graph. Everything here points into the model's file.
#pragma once

#include <cstdint>

#include "base/span.h"

namespace edgeflow {

struct OpDefinition;

// A reference to a value of a graph (0 and up), to nothing, or to a constant (below that).
using Reference = int32_t;
constexpr Reference kAbsent = -1;
inline Index constant_index(Reference reference) { return -2 - Index{reference}; }

struct Node {
  const OpDefinition* op = nullptr;
  const char* op_name = "";
  const char* layer = "";
  const char* text = "";
  Span<Reference> inputs;
  Span<int32_t> integers;
  Span<double> floats;
  // Its results are the values from `first_output` on.
  int32_t first_output = 0;
  uint16_t output_count = 0;
  // Of its op. It holds the operands and attributes that this version has.
  uint16_t version = 1;
};

}  // namespace edgeflow
