// What an op is, and what it sees of the interpreter.
//
// `prepare` runs when shapes change. It checks the operands and attributes, none of which can be
// trusted, sets each result's type and shape, and keeps what `run` needs in the op's plan. `run`
// only computes. It is not called when every result is empty.
#pragma once

#include <new>
#include <type_traits>

#include "base/heap.h"
#include "base/tensor.h"
#include "kernels/window.h"
#include "model/model.h"
#include "platform/thread_pool.h"

namespace edgeflow {

class Op;
struct Session;

struct OpDefinition {
  enum Kind : uint8_t {
    kOrdinary,
    // Reads its operands' shapes alone, so it runs at planning.
    kShapeOnly,
    // Has no `prepare`: `run` sets the results' shapes, and points them at memory of its own.
    kControl,
    // Gives operand 0 in a wider type. A large constant is widened at each run rather than once, so
    // that compressed weights stay small in memory.
    kWidening,
  };
  static constexpr int kAnyNumber = -1;

  // A letter for each operand: 't' a tensor, '?' one that may be left out, 's' one whose elements
  // `prepare` reads (sizes or axes), 'w' weights in any layout, 'v' such that may be left out. A
  // last '*' is any number of 't'.
  const char* operands;
  Status (*prepare)(Op& op);
  Status (*run)(Op& op);
  int results = 1;
  Kind kind = kOrdinary;
  uint16_t version = 1;
  // For an op whose `run` cannot fail: whether a result may be put in the memory of an operand of
  // its own type and shape. The results of such ops replace states without a copy.
  bool (*may_overwrite)(const Op& op, Index result, Index operand) = nullptr;

  bool takes(Index count) const;
  bool gives(Index count) const { return results == kAnyNumber || count == results; }
  bool has(char letter, Index operand) const;
};

// Null for an opcode that this build lacks. ops/list.inc lists them.
extern "C" const OpDefinition* ef_find_op(uint16_t opcode);

// Defines the op that ops/list.inc calls `name`. The C that `edgeflow embed` writes names it too.
#define EF_DEFINE_OP(name, ...) extern "C" const OpDefinition ef_op_##name = {__VA_ARGS__}

// Reads a node's attributes in order. One that is missing or out of range reads as the lowest
// allowed value, and makes `finish` fail.
class Attributes {
 public:
  static constexpr Index kLargest = 0x7FFFFFFF;

  explicit Attributes(const Node& node) : node_(node) {}

  Index integer(Index lowest = 0, Index highest = kLargest);
  bool flag() { return integer(0, 1) != 0; }
  Type type() { return static_cast<Type>(integer(0, kTypeCount - 1)); }
  template <typename Enum>
  Enum choice(Enum last) {
    return static_cast<Enum>(integer(0, static_cast<Index>(last)));
  }
  void tuple(Index* elements, Index length, Index lowest = 0, Index highest = kLargest);
  // A tuple of any length, whose elements the caller checks.
  Span<int32_t> list();
  double real();
  Status finish() const;

 private:
  const Node& node_;
  Index integers_read_ = 0;
  Index floats_read_ = 0;
  bool valid_ = true;
};

// Some lines of one image of an op's result, and where they go.
struct LineBand {
  Index image;
  Index first;
  Index end;
  void* out;
  int thread;
};
using RunLines = void (*)(const Op& op, const LineRing& image, const LineBand& band);

class Op {
 public:
  Op() = default;
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  ~Op();

  const Node& node() const { return *node_; }
  Attributes attributes() const { return Attributes(*node_); }
  Index input_count() const { return node_->inputs.size; }
  Index output_count() const { return node_->output_count; }
  const Tensor& input(Index i) const { return *inputs_[i]; }
  // Null where the operand is left out.
  const Tensor* optional(Index i) const { return inputs_[i]; }
  Tensor& output(Index i = 0) const { return outputs_[i]; }
  Session& session() const { return *session_; }
  Heap& heap() const;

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
  int threads() const { return threads_; }
  // Memory for the length of one `run`. Call set_work first.
  Status request_scratch(Index bytes_per_thread, Index shared_bytes = 0);
  // The one result is the bytes of operand 0 from `offset` on, so `run` is not needed.
  void make_view(Index offset = 0) { view_offset_ = offset; }
  // Result 0 may be put over operand i (below 32), if that has its size and no later use.
  void allow_in_place(Index i) { in_place_ |= uint32_t{1} << i; }
  // Operand 0 and the one result are batches of images, not empty, and `run` can compute any band
  // of the result from the lines under its windows, with no shared scratch. The executor may then
  // call it in place of the op's own (see executor/line_chain.h). `axis` is in the op's plan. Where
  // windows do not overlap, the ring's lines are in order.
  void offer_lines(const WindowAxis& axis, RunLines run) { lines_ = {&axis, run}; }

  // For `run`.

  template <typename Plan>
  Plan& plan() const {
    return *reinterpret_cast<Plan*>(plan_.data());
  }
  template <typename T>
  T* scratch(int thread) const {
    return reinterpret_cast<T*>(scratch_ + shared_scratch_ + thread * thread_scratch_);
  }
  template <typename T>
  T* shared_scratch() const {
    return reinterpret_cast<T*>(scratch_);
  }
  // body(begin, end, thread), as ThreadPool::run.
  template <typename Body>
  void parallel(Index count, const Body& body) const {
    pool_->run(threads_, count, body);
  }
  // Computes the whole result through the function that `offer_lines` was given.
  void run_lines() const;

 private:
  friend class ArenaFence;
  friend class Executor;
  friend class LineChain;
  friend class MemoryPlanner;
  friend class Outlets;

  struct Lines {
    const WindowAxis* axis = nullptr;
    RunLines run = nullptr;
    // In a chain: the most lines made at once, the op before, and how many nodes on it ends.
    Index band = 0;
    Op* earlier = nullptr;
    int32_t later = 0;
  };

  Index scratch_bytes() const {
    return shared_scratch_ + capped_product(threads_, thread_scratch_);
  }
  LineRing whole_image(Index image) const;
  void each_band(Index most_lines, void (*compute)(const Op&, const LineBand&)) const;

  const Node* node_ = nullptr;
  const Tensor** inputs_ = nullptr;
  Tensor* outputs_ = nullptr;
  Session* session_ = nullptr;
  ThreadPool* pool_ = nullptr;
  Buffer plan_;
  Lines lines_;
  void (*destroy_plan_)(void*) = nullptr;
  char* scratch_ = nullptr;
  Index shared_scratch_ = 0;
  Index thread_scratch_ = 0;
  Index view_offset_ = -1;
  double operations_ = 0;
  float cost_ = 0;
  uint32_t in_place_ = 0;
  int threads_ = 1;
  bool has_work_ = false;
  bool cancellable_ = true;
};

}  // namespace edgeflow
