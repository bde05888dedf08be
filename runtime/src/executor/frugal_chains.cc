#include "executor/frugal_chains.h"

#include <algorithm>

namespace edgeflow {
namespace {

// Each link takes a few calls' worth of the stack.
constexpr int kLongestChain = 12;
// Chains that would lower the peak by less than an eighth are not worth their time.
constexpr int64_t kLeastSaving = 8;

bool offers_lines(const Step& step) { return step.op.requests().run_lines != nullptr; }
const WindowAxis& axis_of(const Step& step) { return *step.op.requests().line_axis; }
Span<Reference> inputs_of(const Step& step) { return step.op.node().inputs; }

// The lines of the ring from which this step reads.
Index ring_lines(const Step& consumer) {
  return lesser(axis_of(consumer).extent(), axis_of(consumer).length);
}

// Steps that end with a given one, and what they need of the arena while they run as a chain.
// It starts as that one step, and grows towards the start of the graph.
class Chain {
 public:
  Chain(Step* steps, const ValueFacts* facts, Index segment_start, Index last)
      : steps_(steps), facts_(facts), segment_start_(segment_start), first_(last), last_(last) {
    const Op& op = steps[last].op;
    const Reference first_value = steps[segment_start].op.node().first_output;
    for (Index i = 0; i < op.input_count(); ++i) {
      const Reference input = inputs_of(steps[last])[i];
      if (op.requests().allows_in_place(i) && input >= first_value &&
          facts[input].last_use == last && op.input(i).bytes() == op.output().bytes()) {
        overwritten_ = i;
      }
    }
    add_scratch(steps[last]);
  }

  Index first() const { return first_; }

  // Beside the tensors that are held when its first step starts.
  int64_t bytes() const {
    const Step& last = steps_[last_];
    int64_t bytes = ring_bytes_ + scratch_bytes_;
    if (last.stage != Stage::kRun || last.is_view()) return bytes;
    for (Index i = overwrites() ? 1 : 0; i < last.op.output_count(); ++i) {
      bytes += last.op.output(i).bytes();
    }
    return bytes;
  }

  // Takes in the step before its first, if that one's result goes nowhere else.
  bool grow() {
    const Index before = step_before(first_);
    if (length_ == kLongestChain || before < segment_start_ || !feeds(before, first_)) return false;
    const Step& consumer = steps_[first_];
    const WindowAxis& axis = axis_of(consumer);
    const Tensor& images = consumer.op.input(0);
    ring_bytes_ += ring_lines(consumer) * images.shape.product(2, 4) * size_of(images.type);
    add_scratch(steps_[before]);
    const Index lines_ahead = axis.extent() - 1 - axis.before;
    lead_ += lines_ahead;
    keeps_pace_ &= axis.stride == 1 && lines_ahead >= 0;
    // Operand 0 is a ring now, and only the last step may read its other operands' old lines.
    if (overwritten_ == 0 || reads_overwritten(before, 1)) overwritten_ = kNone;
    first_ = before;
    ++length_;
    return true;
  }

  void link() const {
    if (first_ == last_) return;
    ChainLink& last = steps_[last_].chain;
    last.band_lines = 1;
    last.overwritten_operand = static_cast<uint8_t>(overwrites() ? overwritten_ : 0);
    for (Index i = last_; i != first_; i = step_before(i)) {
      const Index before = step_before(i);
      steps_[i].chain.producer = &steps_[before];
      steps_[before].chain.band_lines = ring_lines(steps_[i]);
      steps_[before].chain.delay = static_cast<int32_t>(last_ - before);
    }
  }

 private:
  static constexpr Index kNone = -1;

  Index step_before(Index i) const {
    do --i;
    while (i >= segment_start_ && steps_[i].stage != Stage::kRun);
    return i;
  }

  bool feeds(Index producer, Index consumer) const {
    const Reference result = steps_[producer].op.node().first_output;
    const Span<Reference> inputs = inputs_of(steps_[consumer]);
    return steps_[consumer].stage == Stage::kRun && offers_lines(steps_[producer]) &&
           offers_lines(steps_[consumer]) && facts_[result].last_use == consumer &&
           inputs[0] == result && std::count(inputs.begin(), inputs.end(), result) == 1;
  }

  // The scratch of other ops can differ between a microcontroller and the computer that measures
  // its arena, and both must choose the same chains.
  void add_scratch(const Step& step) {
    if (!offers_lines(step)) return;
    scratch_bytes_ = greater(scratch_bytes_, step.op.requests().scratch_bytes());
  }

  // Whether one of the step's operands, from `operand` on, is the tensor to be overwritten.
  bool reads_overwritten(Index step, Index operand) const {
    if (overwritten_ == kNone) return false;
    const Span<Reference> inputs = inputs_of(steps_[step]);
    return std::count(inputs.begin() + operand, inputs.end(),
                      inputs_of(steps_[last_])[overwritten_]) > 0;
  }

  bool overwrites() const {
    if (overwritten_ == kNone) return false;
    if (first_ == last_ || !reads_overwritten(first_, 0)) return true;
    const WindowAxis& axis = axis_of(steps_[first_]);
    return keeps_pace_ && axis.stride == 1 && lead_ >= axis.before;
  }

  Step* steps_;
  const ValueFacts* facts_;
  Index segment_start_;
  Index first_;
  Index last_;
  int length_ = 1;
  int64_t ring_bytes_ = 0;
  // Its steps share one block.
  Index scratch_bytes_ = 0;
  // The operand of the last step that its result could go over.
  Index overwritten_ = kNone;
  // Whether the first step computes one line for each of the last's, and how many it is ahead.
  bool keeps_pace_ = true;
  Index lead_ = 0;
};

// Sets held[i - first] to the bytes of the results of earlier steps that step i or a later one
// needs.
void count_held_bytes(const Step* steps, const ValueFacts* facts, Index first, Index end,
                      int64_t* held) {
  std::fill(held, held + (end - first) + 1, 0);
  for (Index i = first; i < end; ++i) {
    const Op& op = steps[i].op;
    for (Index j = 0; steps[i].stage == Stage::kRun && j < op.output_count(); ++j) {
      const Index last_use = clamped(facts[op.node().first_output + j].last_use, i, end - 1);
      held[i + 1 - first] += op.output(j).bytes();
      held[last_use + 1 - first] -= op.output(j).bytes();
    }
  }
  for (Index i = 1; i < end - first; ++i) held[i] += held[i - 1];
}

}  // namespace

bool suits_frugal_chains(const Step* steps, Index first, Index end) {
  return std::all_of(steps + first, steps + end, [](const Step& step) {
    return step.op.kernels().saves_memory && step.op.threads() == 1;
  });
}

void link_frugal_chains(Step* steps, const ValueFacts* facts, Index first, Index end,
                        char* workspace) {
  if (first == end) return;
  auto* held = reinterpret_cast<int64_t*>(workspace);
  count_held_bytes(steps, facts, first, end, held);
  // lowest[n] is the lowest peak that the first n steps can have.
  int64_t* lowest = held + (end - first) + 1;
  const auto peak_with = [&](const Chain& chain) {
    const Index before = chain.first() - first;
    return std::max(lowest[before], held[before] + chain.bytes());
  };

  lowest[0] = 0;
  int64_t unchained = 0;
  for (Index last = first; last < end; ++last) {
    Chain chain(steps, facts, first, last);
    unchained = std::max(unchained, held[last - first] + chain.bytes());
    int64_t peak = peak_with(chain);
    while (chain.grow()) peak = std::min(peak, peak_with(chain));
    lowest[last + 1 - first] = peak;
  }

  const int64_t goal = lowest[end - first];
  if (unchained - goal < unchained / kLeastSaving) return;
  // From the end, each time the shortest chain that reaches the goal.
  for (Index last = end - 1; last >= first;) {
    Chain chain(steps, facts, first, last);
    while (peak_with(chain) > goal) chain.grow();
    chain.link();
    last = chain.first() - 1;
  }
}

}  // namespace edgeflow
