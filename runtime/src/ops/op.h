// What an op is, and what it sees of the interpreter.
//
// `prepare` runs when shapes change. The loader has held the node to the op's signature, so
// each attribute is in its range. `prepare` checks the operands, which cannot be trusted, and that
// the attributes fit them. It sets each result's type and shape, and keeps what `run` needs in the
// op's plan. `run` only computes. It is not called when every result is empty.
#pragma once

#include <new>
#include <type_traits>

#include "base/tensor.h"
#include "kernels/table.h"
#include "kernels/window.h"
#include "ops/node.h"
#include "ops/signatures_generated.h"
#include "platform/heap.h"
#include "platform/thread_pool.h"

namespace edgeflow {

class Op;

struct OpDefinition {
  enum Kind : uint8_t {
    kOrdinary,
    // Reads its operands' shapes alone, so it runs at planning.
    kShapeOnly,
    // Has no `prepare`: `run` sets the results' shapes, and points them at memory of its own. Such
    // ops run graphs, so they are in executor/control_flow.cc.
    kControl,
    // Gives operand 0 in a wider type. A large constant is widened at each run rather than once, so
    // that compressed weights stay small in memory.
    kWidening,
    // Its first two operands may be caches. Their length changes without a new `prepare`.
    kTakesCaches,
    // A run reads only a few rows or columns of its constant operands.
    kLookup,
  };

  OpSignature signature;
  Status (*prepare)(Op& op);
  Status (*run)(Op& op);
  Kind kind = kOrdinary;
};

// Null for an opcode that this build lacks. ops/list.inc lists them.
extern "C" const OpDefinition* ef_find_op(uint16_t opcode);

// EF_DEFINE_OP(name, prepare, run), and maybe a Kind, defines the op of the primitive `name`.
// ops/registry.cc refers to it, and so does the C that `edgeflow embed` writes.
#define EF_DEFINE_OP(name, ...) \
  extern "C" const OpDefinition ef_op_##name = {ops::name::kSignature, __VA_ARGS__}

// Some lines of one image of an op's result, and where they go.
struct LineBand {
  Index image;
  Index first;
  Index end;
  void* out;
  int thread;
};
using RunLines = void (*)(const Op& op, const LineRing& image, const LineBand& band);

// Whether the op computes that result correctly when it is in the memory of that operand.
using MayOverwrite = bool (*)(const Op& op, Index result, Index operand);

// What all the ops of one interpreter work with.
struct Resources {
  Resources(Heap& heap, int threads) : heap(heap), pool(threads) {}

  Heap& heap;
  ThreadPool pool;
  Kernels kernels;
};

// What an op's `prepare` has asked of the executor, or has allowed it. The methods of Op that set
// these explain them.
struct Requests {
  static constexpr Index kNoView = -1;

  Index shared_scratch = 0;
  Index thread_scratch = 0;
  Index view_offset = kNoView;
  const WindowAxis* line_axis = nullptr;
  RunLines run_lines = nullptr;
  MayOverwrite may_overwrite_input = nullptr;
  double operations = 0;
  float cost = 0;  // in ThreadPool's unit
  OperandSet in_place_operands = 0;
  int threads = 1;
  bool cannot_fail = false;

  bool is_view() const { return view_offset != kNoView; }
  bool allows_in_place(Index operand) const { return contains(in_place_operands, operand); }
  Index scratch_bytes() const { return shared_scratch + capped_product(threads, thread_scratch); }
};

class Op {
 public:
  Op() = default;
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  ~Op();

  const Node& node() const { return *node_; }
  // For example, attributes<ops::gather::Attributes>().axis.
  template <typename Attributes>
  Attributes attributes() const {
    return attributes_of<Attributes>(*node_);
  }
  Index input_count() const { return node_->inputs.size; }
  Index output_count() const { return node_->output_count; }
  const Tensor& input(Index i) const { return *inputs_[i]; }
  // Null where the operand is left out.
  const Tensor* optional(Index i) const { return i < input_count() ? inputs_[i] : nullptr; }
  Tensor& output(Index i = 0) const { return outputs_[i]; }
  Resources& resources() const { return *resources_; }
  Heap& heap() const { return resources_->heap; }
  const Kernels& kernels() const { return resources_->kernels; }

  // For `prepare`.

  // Fails if the tensor would be over the limit. Sizes may be as large as kMaxBytes + 1.
  Status set_output(Type type, const Shape& shape, Index i = 0);
  // The op's plan, made on first use and kept from then on. An op always asks for the same type.
  template <typename Plan>
  Status make_plan(Plan*& plan) {
    if (!plan_.data()) {
      EF_TRY(plan_.reserve(heap(), sizeof(Plan)));
      new (plan_.data()) Plan();
      if constexpr (!std::is_trivially_destructible_v<Plan>) {
        destroy_plan_ = [](void* erased) { static_cast<Plan*>(erased)->~Plan(); };
      }
    }
    plan = &this->plan<Plan>();
    return {};
  }
  // Sets how many threads `parallel` uses. `operations` is the arithmetic, a multiply-add counting
  // as two, and `moved` the number of elements that are written or read from afar.
  // `speed` says how many times faster than on floats the arithmetic goes.
  void set_work(double operations, double moved, double speed = 1);
  int threads() const { return requests_.threads; }
  // Memory for the length of one `run`. Call set_work first.
  Status request_scratch(Index bytes_per_thread, Index shared_bytes = 0);
  // The one result is the bytes of operand 0 from `offset` on, so `run` is not needed.
  void make_view(Index offset = 0) { requests_.view_offset = offset; }
  // Withdraws, for these shapes, the signature's leave to put result 0 over this operand.
  void forbid_in_place(Index operand) { requests_.in_place_operands &= ~only_operand(operand); }
  // `run` always succeeds, so a state may be changed before it (see executor/aliasing.h).
  void promise_success() { requests_.cannot_fail = true; }
  // A new state may be written over the old one that the op reads, wherever `check` agrees. The
  // executor does so only for an op that has promised success.
  void allow_overwriting_inputs(MayOverwrite check) { requests_.may_overwrite_input = check; }
  // Operand 0 and the one result are batches of images, not empty, and `run` can compute any band
  // of the result from the lines under its windows, with no shared scratch. The executor may then
  // call it in place of the op's own (see executor/line_chain.h). `axis` is in the op's plan. Where
  // windows do not overlap, the ring's lines are in order.
  void offer_lines(const WindowAxis& axis, RunLines run) {
    requests_.line_axis = &axis;
    requests_.run_lines = run;
  }

  // For `run`.

  // For work that is known only now. Gives how many of the planned threads it deserves.
  int revise_work(double operations, double moved);
  template <typename Plan>
  Plan& plan() const {
    return *reinterpret_cast<Plan*>(plan_.data());
  }
  template <typename T>
  T* scratch(int thread) const {
    return reinterpret_cast<T*>(scratch_ + requests_.shared_scratch +
                                thread * requests_.thread_scratch);
  }
  template <typename T>
  T* shared_scratch() const {
    return reinterpret_cast<T*>(scratch_);
  }
  // body(begin, end, thread), as ThreadPool::run.
  template <typename Body>
  void parallel(Index count, const Body& body) const {
    resources_->pool.run(requests_.threads, count, body);
  }

  // For the executor.

  void connect(const Node& node, const Tensor** inputs, Tensor* outputs, Resources& resources);
  // Forgets the last requests, and calls the definition's `prepare`.
  Status prepare();
  const Requests& requests() const { return requests_; }
  // Before the scratch is placed: ops that run as one chain share their threads.
  void set_threads(int threads) { requests_.threads = threads; }
  void place_scratch(char* scratch) { scratch_ = scratch; }
  // Calls the definition's `run`, unless every result is empty.
  Status run() { return has_work_ ? node_->op->run(*this) : Status{}; }

 private:
  const Node* node_ = nullptr;
  const Tensor** inputs_ = nullptr;
  Tensor* outputs_ = nullptr;
  Resources* resources_ = nullptr;
  Buffer plan_;
  void (*destroy_plan_)(void*) = nullptr;
  char* scratch_ = nullptr;
  Requests requests_;
  bool has_work_ = false;
};

}  // namespace edgeflow
