#include "ops/op.h"

namespace edgeflow {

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
  requests_.in_place_operands = node_->op->signature.in_place;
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

int Op::revise_work(double operations, double moved) {
  const int planned = requests_.threads;
  set_work(operations, moved);
  return static_cast<int>(lesser(std::exchange(requests_.threads, planned), planned));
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
