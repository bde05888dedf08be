// One user's view of a model: its signatures' executors, and the state between runs.
#pragma once

#include "executor/executor.h"

namespace edgeflow {

class Interpreter {
 public:
  Interpreter(const Model& model, Heap& heap, int threads) : session_(model, heap, threads) {}

  Status create();
  Session& session() { return session_; }
  const Model& model() const { return session_.model; }
  const char* instruction_set() const { return session_.kernels.instruction_set; }
  // Fails after the first run, since the ops have then planned for the kernels that they had.
  Status set_instruction_set(const char* name);

  // A run is `begin`, `set_input` for each input in order, then `run`.
  Status begin(Index signature);
  Status set_input(Index i, const Tensor& tensor);
  Status run();
  const Tensor& output(Index i) const { return results_[i].tensor; }

  void reset_state();
  void reset_state(Index i);
  const Tensor& state(Index i) const { return states_[i].tensor; }
  // Leaves the state as it is. After it, setting the state to `value` cannot fail.
  Status make_room_for_state(Index i, const Tensor& value);
  Status set_state(Index i, const Tensor& value);
  Status bind_state(Index i, const Tensor& value);

  Status passes(const SelfTest& test, bool& passed);

 private:
  // A tensor, and the memory that the interpreter keeps for it.
  struct Held {
    Tensor tensor;
    Buffer memory;
    bool bound = false;  // the elements are the caller's
  };

  Executor& executor() const { return executors_[signature_ - model().signatures.begin()]; }
  Status check_named_sizes() const;
  void offer_states();
  Status compute(bool from_initial_state);
  Status keep_clear_of_state(Held& result);
  Status commit_state();
  Status check_state(Index i, const Tensor& value) const;

  Session session_;
  Array<Executor> executors_;
  Array<Held> states_;
  // Of the present run. Results include the new states.
  const Signature* signature_ = nullptr;
  Array<Shape> input_shapes_;
  Array<Held> results_;
};

}  // namespace edgeflow
