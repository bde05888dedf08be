#include "ops/op.h"

#include <cstring>

#include "executor/session.h"

namespace edgeflow {

bool OpDefinition::takes(Index count) const {
  const auto letters = static_cast<Index>(std::strlen(operands));
  return letters && operands[letters - 1] == '*' ? count >= letters - 1 : count == letters;
}

bool OpDefinition::has(char letter, Index operand) const {
  return operand < static_cast<Index>(std::strlen(operands)) && operands[operand] == letter;
}

Index Attributes::integer(Index lowest, Index highest) {
  if (integers_read_ < node_.integers.size) {
    const Index value = node_.integers[integers_read_++];
    if (value >= lowest && value <= highest) return value;
  }
  valid_ = false;
  return lowest;
}

void Attributes::tuple(Index* elements, Index length, Index lowest, Index highest) {
  integer(length, length);
  for (Index i = 0; i < length; ++i) elements[i] = integer(lowest, highest);
}

Span<int32_t> Attributes::list() {
  const Index length = integer(0, node_.integers.size - integers_read_ - 1);
  integers_read_ += length;
  return {node_.integers.data + integers_read_ - length, length};
}

double Attributes::real() {
  if (floats_read_ < node_.floats.size) return node_.floats[floats_read_++];
  valid_ = false;
  return 0;
}

Status Attributes::finish() const {
  if (valid_ && integers_read_ == node_.integers.size && floats_read_ == node_.floats.size)
    return {};
  return fail(EF_BAD_MODEL, "its attributes are not valid for its operands");
}

Op::~Op() {
  if (destroy_plan_) destroy_plan_(plan_.data());
}

Heap& Op::heap() const { return session_->heap; }

Status Op::set_output(Type type, const Shape& shape, Index i) {
  if (!shape.fits(type)) {
    return fail(EF_OUT_OF_MEMORY, "a result of {} would be over the limit of {} bytes", shape,
                kMaxBytes);
  }
  outputs_[i].type = type;
  outputs_[i].shape = shape;
  return {};
}

void Op::set_work(double operations, double moved, double speed) {
  const double cost = operations / 2 / speed + moved * ThreadPool::kMoveCost;
  operations_ = operations;
  cost_ = static_cast<float>(cost);
  threads_ = pool_->threads_for(cost);
}

LineRing Op::whole_image(Index image) const {
  const Tensor& x = input(0);
  return {x.as<char>() + image * x.shape.product(1, 4) * size_of(x.type), 0, x.shape[1]};
}

void Op::each_band(Index most_lines, void (*compute)(const Op&, const LineBand&)) const {
  const Tensor& y = output();
  const Index height = y.shape[1];
  const Index line_bytes = y.shape.product(2, 4) * size_of(y.type);
  parallel(y.shape[0] * height, [&](Index at, Index end, int thread) {
    while (at < end) {
      const Index line = at % height;
      const Index count = lesser(lesser(end - at, height - line), most_lines);
      compute(*this, {at / height, line, line + count, y.as<char>() + at * line_bytes, thread});
      at += count;
    }
  });
}

void Op::run_lines() const {
  each_band(kMaxBytes, [](const Op& op, const LineBand& band) {
    op.lines_.run(op, op.whole_image(band.image), band);
  });
}

Status Op::request_scratch(Index bytes_per_thread, Index shared_bytes) {
  if (shared_bytes > kMaxBytes ||
      capped_product(bytes_per_thread, threads_) > kMaxBytes - shared_bytes) {
    return fail(EF_OUT_OF_MEMORY, "it needs more than the limit of {} bytes", kMaxBytes);
  }
  thread_scratch_ = round_up(bytes_per_thread, kCacheLine);
  shared_scratch_ = round_up(shared_bytes, kCacheLine);
  return {};
}

}  // namespace edgeflow
