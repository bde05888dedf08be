// Lays the results and scratch of a segment of prepared ops out in one arena.
#pragma once

#include "executor/step.h"
#include "model/model.h"

namespace edgeflow {

class MemoryPlanner {
 public:
  static Index workspace_bytes(const Graph& graph);

  MemoryPlanner(const Graph& graph, char* workspace, Step* steps, const ValueFacts* facts);

  // Grows the arena as needed, and points the tensors of the nodes from `first` to `end` into it.
  Status plan(Index first, Index end, Heap& heap, Buffer& arena);

 private:
  // Memory that is in use from one node to another, both included.
  struct Block {
    Index bytes;
    Index offset;
    int32_t first;
    int32_t last;
    int32_t next_by_offset;
    // A view starts inside it, rather than at its first byte.
    bool has_inner_view;
  };
  static constexpr int32_t kNone = -1;

  bool is_planned(Index node) const;
  int32_t block_of(Reference reference) const;
  int32_t add_block(Index bytes, Index node);
  int32_t add_scratch(Index node);
  bool chain_allows_overwriting(Index node, Index operand) const;
  int32_t block_to_overwrite(Index node) const;
  void collect_blocks(Index first, Index end);
  void sort_by_size();
  Index place_blocks();

  const Graph& graph_;
  Step* steps_;
  const ValueFacts* facts_;
  Block* blocks_;
  int32_t* order_;
  int32_t* value_blocks_;
  int32_t* scratch_blocks_;
  int32_t block_count_ = 0;
  Index first_value_ = 0;
};

}  // namespace edgeflow
