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
  // It may stand for a Cache.
  const Tensor& state(Index i) const { return cache(i) ? cache(i)->tensor() : states_[i].tensor; }
  // The state with its elements in order. For a cache that is a copy.
  Status plain_state(Index i, Tensor& value) const;
  // Leaves the state as it is. After it, setting the state to `value` cannot fail.
  Status make_room_for_state(Index i, const Tensor& value);
  Status set_state(Index i, const Tensor& value);
  Status bind_state(Index i, const Tensor& value);

  // These are for all the states that are caches.
  Status set_cache_capacity(Index positions);
  Index cache_length() const;
  Status truncate_cache(Index length);

  Status passes(const SelfTest& test, bool& passed);

 private:
  // A tensor, and the memory that the interpreter keeps for it.
  struct Held {
    Tensor tensor;
    Buffer memory;
    bool bound = false;  // the elements are the caller's
  };

  Executor& executor() const { return executors_[signature_ - model().signatures.begin()]; }
  // Null for an ordinary state. A cache that is bound to the caller's array is an ordinary one.
  Cache* cache(Index i) const {
    return model().states[i].cache != CacheKind::kNone && !states_[i].bound ? &caches_[i] : nullptr;
  }
  Status create_caches();
  Status check_named_sizes() const;
  void offer_states();
  Status compute(bool from_initial_state);
  Status keep_clear_of_state(Held& result);
  Status commit_state();
  Status check_state(Index i, const Tensor& value) const;

  Session session_;
  Array<Executor> executors_;
  Array<Held> states_;
  // One for each state, or none if no state is a cache.
  Array<Cache> caches_;
  Buffer cache_memory_;
  // Of the present run. Results include the new states.
  const Signature* signature_ = nullptr;
  Array<Shape> input_shapes_;
  Array<Held> results_;
};

}  // namespace edgeflow
