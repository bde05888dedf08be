// A checked .eflow file. Everything here points into the file's bytes, and never changes.
#pragma once

#include "base/tensor.h"
#include "model/flatbuffer.h"
#include "ops/cache.h"
#include "ops/node.h"
#include "platform/heap.h"

namespace edgeflow {

struct Graph {
  Index input_count = 0;
  Index value_count = 0;
  Array<Node> nodes;
  Span<Reference> outputs;
};

struct Port {
  const char* name = "";
  Type type = EF_FLOAT32;
  Shape shape;  // -1 where a size is free
  const char* size_names[kMaxRank] = {};
  float scale = 0;
  int32_t zero_point = 0;
};

struct State {
  Port port;
  const Tensor* initial = nullptr;
  CacheKind cache = CacheKind::kNone;
};

struct Signature {
  const char* name = "";
  const Graph* graph = nullptr;
  Array<Port> inputs;
  Array<Port> outputs;
  Span<uint32_t> states;
  bool independent_rows = false;
};

struct Entry {
  const char* key = "";
  const char* value = "";
};

struct SelfTest {
  Index signature = 0;
  Span<uint32_t> inputs;
  uint64_t digest = 0;
};

struct Model {
  Array<Tensor> constants;
  Array<Graph> graphs;
  Array<State> states;
  Array<Signature> signatures;
  Array<Entry> metadata;
  Array<SelfTest> self_tests;
  // For the tables that are read on demand. Each reader takes its own copy.
  FlatBuffer graph_section{nullptr, 0};
  uint32_t weights_crc = 0;
  // All that this checksum covers.
  Span<uint8_t> weights;
};

// Checks the file in full, but for what depends on shapes: ops check that when they are prepared.
Status load_model(const void* bytes, size_t size, bool check_weights, Heap& heap, Model& model);

// How many bytes a constant takes in the file; -1 if its type cannot have its layout.
Index stored_bytes(const Tensor& constant);

// Whether a tensor has the port's type and rank, and its fixed sizes.
bool fits_port(const Tensor& tensor, const Port& port);

// A FlatBuffer of its own, which text/ checks and reads. Empty where the model has no tokenizer.
Status find_text_tables(const Model& model, Span<uint8_t>& tables);

}  // namespace edgeflow
