#include "executor/line_chain.h"

#include "ops/products/partition.h"

namespace edgeflow {
namespace {

// Where threads meet, each op of a chain computes a few lines twice.
constexpr int kLongestChain = 8;
// A thread's rings should fit the L2 cache, beside the weights and the chain's input and result.
constexpr Index kMostRingBytes = Index{192} * 1024;
// A step that works in place takes so few lines at a time that they are still in the L1 cache.
constexpr Index kInPlaceBytes = Index{12} * 1024;
constexpr Index kTallestBand = 64;
constexpr Index kFewestLinesPerThread = 4;

// The header of a ring, whose lines follow it in memory.
struct alignas(kCacheLine) Ring {
  static constexpr Index kNoImage = -1;

  Index image;
  // The lines from `first` up to `end` have been computed, and the last of them are still held.
  Index first;
  Index end;

  char* lines() { return reinterpret_cast<char*>(this + 1); }
};

Index line_bytes(const Tensor& images) { return images.shape.product(2, 4) * size_of(images.type); }
bool offers_lines(const Step& step) { return step.op.requests().run_lines != nullptr; }
const WindowAxis& axis_of(const Step& step) { return *step.op.requests().line_axis; }

bool can_work_in_place(const Step& step) {
  return step.op.requests().allows_in_place(0) && axis_of(step).extent() == 1 &&
         step.op.input(0).bytes() == step.op.output().bytes();
}

// Whether `producer` makes a large tensor that only `consumer` needs, as its operand 0.
bool can_chain(const Step& producer, const Step& consumer, const ValueFacts* facts,
               Index consumer_index) {
  const Reference result = producer.op.node().first_output;
  if (!offers_lines(producer) || !offers_lines(consumer)) return false;
  if (facts[result].last_use != consumer_index) return false;
  const Span<Reference> inputs = consumer.op.node().inputs;
  for (Index i = 0; i < inputs.size; ++i) {
    if ((inputs[i] == result) != (i == 0)) return false;
  }
  const Index threads = greater(producer.op.threads(), consumer.op.threads());
  const Index smallest = can_work_in_place(consumer) ? 2 * kInPlaceBytes : kSmallestChainedTensor;
  return producer.op.output().bytes() > smallest &&
         consumer.op.output().shape.product(0, 2) >= kFewestLinesPerThread * threads;
}

// Whether `step` may be put off until after `other`, which belongs to another branch.
bool can_run_after(const Step& step, const Step& other) {
  for (const Reference input : other.op.node().inputs) {
    if (input == step.op.node().first_output) return false;
  }
  return !offers_lines(other) && !other.overwrites_input;
}

// Gives each step the band that the last step's band needs of it, and returns the rings' size.
Index size_rings(Step& last, Index band_lines) {
  Index bytes = 0;
  last.chain.band_lines = band_lines;
  for (Step* step = &last; step->chain.producer; step = step->chain.producer) {
    const WindowAxis& axis = axis_of(*step);
    Step& producer = *step->chain.producer;
    band_lines = lesser(axis.span(band_lines), axis.length);
    const Index lines = producer.chain.band_lines = step->chain.in_place ? 0 : band_lines;
    bytes = lesser(bytes + lines * line_bytes(producer.op.output()), kMaxBytes);
  }
  return bytes;
}

// Chooses the tallest band whose rings fit, and gives all the steps the same threads.
void finish_chain(Step& last) {
  const Index tallest = lesser(axis_of(last).count, kTallestBand);
  const Index most_bytes = lesser(kMostRingBytes, last.op.kernels().cache_bytes * 3 / 8);
  Index band_lines = 1;
  while (band_lines < tallest && size_rings(last, band_lines + 1) <= most_bytes) ++band_lines;
  size_rings(last, band_lines);
  Index threads = 1;
  for (Step* step = &last; step; step = step->chain.producer) {
    threads = greater(threads, step->op.threads());
  }
  for (Step* step = &last; step; step = step->chain.producer) {
    step->op.set_threads(static_cast<int>(threads));
    step->chain.delay = static_cast<int32_t>(&last - step);
  }
}

Ring& ring_of(const Step& step, int thread) {
  return *reinterpret_cast<Ring*>(step.op.output().as<char>() + thread * ring_bytes(step));
}

LineRing fill_ring(const Step& step, const LineBand& wanted, bool keeps_lines);

// The lines of operand 0 that a band of the step reads. They are computed now if they must be.
LineRing lines_under(const Step& step, const LineBand& band) {
  if (step.chain.in_place) return lines_under(*step.chain.producer, band);
  if (!step.chain.producer) return whole_image(step.op, band.image);
  const WindowAxis& axis = axis_of(step);
  LineBand wanted = band;
  wanted.first = clamped(axis.start(band.first), 0, axis.length);
  wanted.end = clamped(axis.start(band.end - 1) + axis.extent(), 0, axis.length);
  const bool windows_overlap = axis.extent() > axis.stride;
  return fill_ring(*step.chain.producer, wanted, windows_overlap);
}

void run_step(const Step& step, LineRing image, const LineBand& band) {
  if (step.chain.in_place) {
    run_step(*step.chain.producer, image, band);
    image = {band.out, band.first, band.end - band.first};
  }
  step.op.requests().run_lines(step.op, image, band);
}

// Computes a band of a step's result, after the lines of its producer that the band reads.
void compute_band(const Step& step, const LineBand& band) {
  const LineRing image = lines_under(step, band);
  if (!step.chain.in_place) return run_step(step, image, band);
  const Index bytes = line_bytes(step.op.output());
  for (LineBand piece = band; piece.first < band.end; piece.first = piece.end) {
    piece.end = lesser(piece.first + divide_up(kInPlaceBytes, bytes), band.end);
    piece.out = static_cast<char*>(band.out) + (piece.first - band.first) * bytes;
    run_step(step, image, piece);
  }
}

// Makes the step's ring hold the wanted lines. Unless it `keeps_lines` from the band before, it
// starts again at slot 0, so that the lines lie in order.
LineRing fill_ring(const Step& step, const LineBand& wanted, bool keeps_lines) {
  Ring& ring = ring_of(step, wanted.thread);
  const Index capacity = step.chain.band_lines;
  const bool continues = keeps_lines && ring.image == wanted.image && wanted.first < ring.end &&
                         wanted.first >= greater(ring.first, ring.end - capacity);
  if (!continues) ring = {wanted.image, wanted.first, wanted.first};
  const Index line_in_slot_0 = wanted.first - (wanted.first - ring.first) % capacity;
  const LineRing lines = {ring.lines(), line_in_slot_0, capacity};
  while (ring.end < wanted.end) {
    const Index slot = lines.slot(ring.end);
    const Index most_lines = step.op.kernels().saves_memory ? 1 : capacity - slot;
    const Index end = lesser(wanted.end, ring.end + most_lines);
    char* out = ring.lines() + slot * line_bytes(step.op.output());
    compute_band(step, {wanted.image, ring.end, end, out, wanted.thread});
    ring.end = end;
  }
  return lines;
}

}  // namespace

void link_line_chains(Step* steps, const ValueFacts* facts, Index first, Index end) {
  Step* previous = nullptr;
  int length = 0;
  for (Index i = first; i < end; ++i) {
    Step& step = steps[i];
    if (step.stage != Stage::kRun || (previous && can_run_after(*previous, step))) continue;
    if (previous && length < kLongestChain && can_chain(*previous, step, facts, i)) {
      step.chain.producer = previous;
      step.chain.in_place = can_work_in_place(step);
      ++length;
    } else {
      if (length > 1) finish_chain(*previous);
      length = 1;
    }
    previous = &step;
  }
  if (length > 1) finish_chain(*previous);
}

Index ring_bytes(const Step& step) {
  const Index lines = step.chain.band_lines * line_bytes(step.op.output());
  return Index{sizeof(Ring)} + round_up(lines, kCacheLine);
}

void run_line_chain(const Step& last) {
  const Op& op = last.op;
  for (const Step* step = last.chain.producer; step; step = step->chain.producer) {
    for (int thread = 0; thread < op.threads(); ++thread) {
      ring_of(*step, thread).image = Ring::kNoImage;
    }
  }
  Partition partition(op.output());
  partition.cut_bands(1, last.chain.band_lines);
  partition.run(op, [&](const Block& block) { compute_band(last, block); });
}

}  // namespace edgeflow
