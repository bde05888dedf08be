#include "executor/line_chain.h"

namespace edgeflow {
namespace {

// Where threads meet, each op of a chain computes a few lines twice.
constexpr int kLongestChain = 8;
// A smaller tensor stays in the second cache as it is, and a thread's rings should fit there too.
constexpr Index kSmallestTensor = Index{128} * 1024;
constexpr Index kRingBytes = Index{192} * 1024;
constexpr Index kTallestBand = 64;

Index line_bytes(const Tensor& images) { return images.shape.product(2, 4) * size_of(images.type); }

}  // namespace

// The lines follow it. It holds those before `done`, as far back as `first` and its capacity.
struct alignas(kCacheLine) LineChain::Ring {
  Index image;
  Index first;
  Index done;

  char* lines() { return reinterpret_cast<char*>(this + 1); }
};

bool LineChain::feeds(const Op& op, const Op& next, const ValueFacts* facts, Index next_place) {
  const Reference result = op.node().first_output;
  if (!op.lines_.run || !next.lines_.run || facts[result].last_use != next_place) return false;
  for (Index i = 0; i < next.input_count(); ++i) {
    if ((next.node().inputs[i] == result) != (i == 0)) return false;
  }
  return op.output().bytes() > kSmallestTensor &&
         next.output().shape.product(0, 2) >= 4 * greater(op.threads_, next.threads_);
}

// An op of another branch may come between two of a chain, unless it changes a state in place.
bool LineChain::can_wait_for(const Op& op, const Op& other) {
  for (const Reference input : other.node().inputs) {
    if (input == op.node().first_output) return false;
  }
  return !other.lines_.run && !other.node().op->may_overwrite;
}

Index LineChain::size_rings(Op& last, Index band) {
  Index bytes = 0;
  last.lines_.band = band;
  for (Op* op = &last; op->lines_.earlier; op = op->lines_.earlier) {
    const WindowAxis& axis = *op->lines_.axis;
    Op& earlier = *op->lines_.earlier;
    earlier.lines_.band = lesser((op->lines_.band - 1) * axis.stride + axis.extent(), axis.length);
    bytes = lesser(bytes + earlier.lines_.band * line_bytes(earlier.output()), kMaxBytes);
  }
  return bytes;
}

void LineChain::finish(Op& last) {
  const Index tallest = lesser(last.lines_.axis->count, kTallestBand);
  Index band = 1;
  while (band < tallest && size_rings(last, band + 1) <= kRingBytes) ++band;
  size_rings(last, band);
  Index threads = 1;
  for (Op* op = &last; op; op = op->lines_.earlier) threads = greater(threads, op->threads_);
  for (Op* op = &last; op; op = op->lines_.earlier) {
    op->threads_ = static_cast<int>(threads);
    op->lines_.later = static_cast<int32_t>(&last - op);
  }
}

void LineChain::link(Op* ops, const Stage* stages, const ValueFacts* facts, Index first,
                     Index end) {
  Op* previous = nullptr;
  int length = 0;
  for (Index i = first; i < end; ++i) {
    if (stages[i] != Stage::kRun || (previous && can_wait_for(*previous, ops[i]))) continue;
    if (previous && length < kLongestChain && feeds(*previous, ops[i], facts, i)) {
      ops[i].lines_.earlier = previous;
      ++length;
    } else {
      if (length > 1) finish(*previous);
      length = 1;
    }
    previous = &ops[i];
  }
  if (length > 1) finish(*previous);
}

Index LineChain::ring_bytes(const Op& op) {
  return Index{sizeof(Ring)} + round_up(op.lines_.band * line_bytes(op.output()), kCacheLine);
}

LineChain::Ring& LineChain::ring_of(const Op& op, int thread) {
  return *reinterpret_cast<Ring*>(op.output().as<char>() + thread * ring_bytes(op));
}

void LineChain::compute(const Op& op, const LineBand& band) {
  if (!op.lines_.earlier) return op.lines_.run(op, op.whole_image(band.image), band);
  const WindowAxis& axis = *op.lines_.axis;
  LineBand wanted = band;
  wanted.first = clamped(axis.start(band.first), 0, axis.length);
  wanted.end = clamped(axis.start(band.end - 1) + axis.extent(), 0, axis.length);
  op.lines_.run(op, fill(*op.lines_.earlier, wanted, axis.extent() > axis.stride), band);
}

// Without overlap the lines start afresh each time, so they lie in order.
LineRing LineChain::fill(const Op& op, LineBand wanted, bool lines_overlap) {
  Ring& ring = ring_of(op, wanted.thread);
  const Index capacity = op.lines_.band;
  const bool continues = lines_overlap && ring.image == wanted.image && wanted.first < ring.done &&
                         wanted.first >= greater(ring.first, ring.done - capacity);
  if (!continues) ring = {wanted.image, wanted.first, wanted.first};
  const LineRing lines = {ring.lines(), ring.first, capacity};
  while (ring.done < wanted.end) {
    const Index slot = lines.slot(ring.done);
    const Index end = lesser(wanted.end, ring.done + capacity - slot);
    compute(op, {wanted.image, ring.done, end, ring.lines() + slot * line_bytes(op.output()),
                 wanted.thread});
    ring.done = end;
  }
  return lines;
}

void LineChain::run(const Op& last) {
  for (const Op* op = last.lines_.earlier; op; op = op->lines_.earlier) {
    for (int thread = 0; thread < last.threads_; ++thread) ring_of(*op, thread).image = -1;
  }
  last.each_band(last.lines_.band, compute);
}

}  // namespace edgeflow
