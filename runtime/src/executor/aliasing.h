// Output aliasing: a graph's caller may offer memory for an output, which spares it a copy.
//
// Take a training step with the state `w`. Its graph has the inputs (x, w) and the outputs
// (loss, new_w), and the caller offers w's own memory for new_w:
//
//     node 0:  loss, gradient = ...(x, w)       may fail
//     node 1:  new_w = w - rate * gradient      cannot fail, and may overwrite w
//
// Node 1 then writes straight over w. That is safe because:
//   - no later node reads w, itself or through a view;
//   - neither node 1 nor any after it can fail, and the run is not cancelled between them, so a
//     run that fails has left every state as it was;
//   - node 1's op says that it computes rightly with that result over that operand;
//   - every state keeps its type and shape, so the caller will not refuse any of them afterwards.
//
// Otherwise new_w stays in the arena. So the caller must look where each output is, and copy it if
// it is not where it was wanted.
#pragma once

#include "executor/step.h"
#include "model/model.h"

namespace edgeflow {

class OutputAliasing {
 public:
  Status create(Heap& heap, const Graph& graph);

  // For the caller. Offers stand until they are withdrawn.

  // Offers memory that holds nothing which the run reads.
  void offer(Index output, void* memory, Index bytes);
  // Offers the memory of the output's own input. States come last among both the inputs and the
  // outputs, so the last output is paired with the last input, and so on backwards.
  void offer_input(Index output) { outputs_[output].input_offered = true; }
  void withdraw();

  // For the executor, in this order. Only the last segment, from `first_node` on, takes offers.

  // Once its ops are prepared: finds the outputs that could overwrite their inputs.
  void plan(Step* steps, Tensor* values, Index first_node);
  // Once its memory is planned: notes where each output goes when no offer is taken.
  void remember_arena();
  // Before each run: points the outputs at the offered memory, or back into the arena.
  void apply() const;

 private:
  static constexpr int32_t kNoNode = -1;

  struct Output {
    // Null unless an op of the last segment writes the output.
    Tensor* tensor = nullptr;
    void* in_arena = nullptr;
    // Its own input, if it is safe to overwrite that.
    const Tensor* replaceable_input = nullptr;
    void* offered = nullptr;
    Index offered_bytes = 0;
    bool input_offered = false;
    // It has the type and shape of its own input.
    bool matches_input = false;
  };

  // The nodes that touch one value.
  struct Uses {
    int32_t writer = kNoNode;
    int32_t last_reader = kNoNode;
    // The last to read the value's memory through a view, or through control flow.
    int32_t last_indirect_reader = kNoNode;
  };

  void find_uses(const Step* steps, Index first_node);
  bool can_replace(const Step* steps, Reference output, Reference input,
                   Index first_safe_node) const;

  const Graph* graph_ = nullptr;
  Array<Output> outputs_;
  Array<Uses> uses_;
};

}  // namespace edgeflow
