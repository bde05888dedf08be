// An interpreter for a task of one run or of many. A cancel holds until the next task begins.
#pragma once

#include <atomic>

#include "executor/interpreter.h"

namespace edgeflow::pipeline {

class Runner {
 public:
  Runner(const Model& model, Heap& heap, int threads) : interpreter_(model, heap, threads) {}

  Interpreter& interpreter() { return interpreter_; }
  const Model& model() const { return interpreter_.model(); }

  // No answer depends on an earlier one, so each task starts from the initial state.
  void begin_task() {
    cancelled_ = false;
    interpreter_.reset_state();
  }

  // Safe from any thread.
  void cancel() {
    cancelled_ = true;
    interpreter_.session().cancelled = true;
  }

  // `inputs` has a tensor for each of the signature's inputs.
  Status run(Index signature, std::initializer_list<Tensor> inputs) {
    // `begin` forgets a cancel, and the work done since the last poll. Many short runs need both.
    Session& session = interpreter_.session();
    const float cost_since_poll = session.cost_since_poll;
    EF_TRY(interpreter_.begin(signature));
    session.cost_since_poll = cost_since_poll;
    if (cancelled_) session.cancelled = true;
    Index i = 0;
    for (const Tensor& input : inputs) EF_TRY(interpreter_.set_input(i++, input));
    return interpreter_.run();
  }

  // Of the last run.
  const Tensor& output(Index i) const { return interpreter_.output(i); }

 private:
  Interpreter interpreter_;
  std::atomic<bool> cancelled_{false};
};

// An input that reads `elements` in place.
inline Tensor tensor_over(const void* elements, Type type, const Shape& shape) {
  Tensor tensor;
  // Kernels add offsets even to an empty tensor's address, which null does not allow.
  static const int64_t kNothing = 0;
  tensor.data = const_cast<void*>(elements ? elements : &kNothing);
  tensor.type = type;
  tensor.shape = shape;
  return tensor;
}

}  // namespace edgeflow::pipeline
