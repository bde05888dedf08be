#include "ops/op.h"

#include <cstring>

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

void Op::connect(const Node& node, const Tensor** inputs, Tensor* outputs, Resources& resources) {
  node_ = &node;
  inputs_ = inputs;
  outputs_ = outputs;
  resources_ = &resources;
}

Status Op::prepare() {
  requests_ = {};
  has_work_ = node_->op->kind == OpDefinition::kControl;
  if (has_work_) return {};
  EF_TRY(node_->op->prepare(*this));
  for (Index i = 0; i < output_count(); ++i) has_work_ |= output(i).count() > 0;
  return {};
}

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
  requests_.operations = operations;
  requests_.cost = static_cast<float>(cost);
  requests_.threads = resources_->pool.threads_for(cost);
}

Status Op::request_scratch(Index bytes_per_thread, Index shared_bytes) {
  if (shared_bytes > kMaxBytes ||
      capped_product(bytes_per_thread, threads()) > kMaxBytes - shared_bytes) {
    return fail(EF_OUT_OF_MEMORY, "it needs more than the limit of {} bytes", kMaxBytes);
  }
  requests_.thread_scratch = round_up(bytes_per_thread, kCacheLine);
  requests_.shared_scratch = round_up(shared_bytes, kCacheLine);
  return {};
}

}  // namespace edgeflow
