// Lets a graph's caller have outputs written straight into its own memory, which spares a copy.
//
// An offer is taken only where that is safe, so the caller still has to look where each output is.
#pragma once

#include "executor/stages.h"
#include "ops/op.h"

namespace edgeflow {

class Outlets {
 public:
  Status create(Heap& heap, const Graph& graph);

  // For the caller. Offers stand until they are withdrawn.

  // Memory that holds nothing which the run reads.
  void offer(Index output, void* memory, Index bytes);
  // The memory of the input that is as far from the last as this output is, as a state's is. It is
  // written only once the run can no longer fail or be cancelled.
  void offer_input(Index output) { outlets_[output].over_input = true; }
  void withdraw();

  // For the executor, when its last stretch has been planned, and before each run of it.
  void plan(Op* ops, const Stage* stages, Tensor* values, Index first_node);
  void apply() const;

 private:
  struct Outlet {
    // Null unless an op of the last stretch writes the output.
    Tensor* tensor = nullptr;
    void* planned = nullptr;
    const Tensor* replaced_input = nullptr;
    void* offered = nullptr;
    Index offered_bytes = 0;
    bool over_input = false;
    bool like_input = false;
  };

  // Nodes by their indices.
  struct Uses {
    int32_t writer;
    int32_t last_reader;
    // The last to read the value's memory through a view, or the like.
    int32_t last_indirect_reader;
  };

  void find_uses(const Op* ops, const Stage* stages, Index first_node);
  bool can_replace(const Op* ops, Reference output, Reference input, Index first_safe_node) const;

  const Graph* graph_ = nullptr;
  Array<Outlet> outlets_;
  Array<Uses> uses_;
};

}  // namespace edgeflow
