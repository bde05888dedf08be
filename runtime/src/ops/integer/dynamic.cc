// quantize_dynamically: bytes whose scales come from the tensor itself.
#include <cstring>

#include "kernels/integer/quantization.h"
#include "ops/loops.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

using namespace ops::quantize_dynamically;

struct Plan {
  Scope scope;
  // The elements that share a scale.
  Index length;
};

struct alignas(kCacheLine) ThreadExtremes {
  Extremes found;
};

Status prepare(Op& op) {
  const Shape& shape = op.input(kX).shape;
  EF_TRY(require_type(op.input(kX), EF_FLOAT32));
  const auto [scope, block] = op.attributes<Attributes>();
  EF_TRY(require_attributes(scope != Scope::kBlocks || block > 0));
  if (scope != Scope::kTensor) EF_TRY(require_rank(op.input(kX), 1));
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  *plan = {scope, shape.count()};
  Shape scales;
  if (scope == Scope::kImages) {
    plan->length = shape.product(1, shape.rank);
    scales = {shape[0]};
  } else if (scope != Scope::kTensor) {
    plan->length = scope == Scope::kRows ? shape.last() : block;
    EF_REQUIRE(scope == Scope::kRows || shape.last() % block == 0,
               "blocks of {} do not divide an axis of {}", block, shape.last());
    scales = shape;
    scales[shape.rank - 1] = scope == Scope::kRows ? 1 : shape.last() / block;
  }
  const Type type = scope == Scope::kBlocks ? EF_INT8 : EF_UINT8;
  EF_TRY(op.set_output(type, shape));
  EF_TRY(op.set_output(EF_FLOAT32, scales, 1));
  EF_TRY(op.set_output(type, scales, 2));
  op.set_work(0, static_cast<double>(shape.count()));
  return op.request_scratch(sizeof(ThreadExtremes));
}

void set_parameters(const Op& op, Index group, Extremes extremes) {
  float& scale = op.output(1).as<float>()[group];
  uint8_t& zero_point = op.output(2).as<uint8_t>()[group];
  scale = extremes.low == extremes.high ? 1 : (extremes.high - extremes.low) / 255;
  const float depth = -extremes.low;
  op.kernels().quantize_bytes(&depth, scale, 0, 0, 1, &zero_point);
}

void quantize_part(const Op& op, Index group, Index first, Index count) {
  op.kernels().quantize_bytes(op.input(kX).as<float>() + first, op.output(1).as<float>()[group],
                              op.output(2).as<uint8_t>()[group], 0, count,
                              op.output().as<uint8_t>() + first);
}

// Threads share a single group in two rounds.
void quantize_whole(const Op& op) {
  const auto find = op.kernels().find_extremes;
  const auto merge = [find](Extremes& into, Extremes other) {
    const float all[] = {into.low, into.high, other.low, other.high};
    into = find(all, 4);
  };
  const Index count = op.input(kX).count();
  for (int thread = 0; thread < op.threads(); ++thread) *op.scratch<ThreadExtremes>(thread) = {};
  parallel_elements(op, count, [&](Index begin, Index end, int thread) {
    merge(op.scratch<ThreadExtremes>(thread)->found,
          find(op.input(kX).as<float>() + begin, end - begin));
  });
  Extremes extremes;
  for (int thread = 0; thread < op.threads(); ++thread) {
    merge(extremes, op.scratch<ThreadExtremes>(thread)->found);
  }
  set_parameters(op, 0, extremes);
  parallel_elements(op, count, [&](Index begin, Index end, int /*thread*/) {
    quantize_part(op, 0, begin, end - begin);
  });
}

void quantize_in_blocks(const Op& op) {
  const Index length = op.plan<Plan>().length;
  const auto quantize = op.kernels().quantize_blocks;
  // A few at a time, which are still in the L1 cache when their scales are known.
  constexpr Index kTogether = 64;
  const Index blocks = op.output(1).count();
  op.parallel(divide_up(blocks, kTogether), [&](Index begin, Index end, int /*thread*/) {
    for (Index first = begin * kTogether; first < end * kTogether; first += kTogether) {
      const Index count = lesser(kTogether, blocks - first);
      quantize(op.input(kX).as<float>() + first * length, length, count,
               op.output(1).as<float>() + first, op.output().as<uint8_t>() + first * length);
      std::memset(op.output(2).as<uint8_t>() + first, 0, count);
    }
  });
}

void quantize_each(const Op& op) {
  const Index length = op.plan<Plan>().length;
  const auto find = op.kernels().find_extremes;
  op.parallel(op.output(1).count(), [&](Index begin, Index end, int /*thread*/) {
    for (Index group = begin; group < end; ++group) {
      set_parameters(op, group, find(op.input(kX).as<float>() + group * length, length));
      quantize_part(op, group, group * length, length);
    }
  });
}

Status run(Op& op) {
  if (op.plan<Plan>().scope == Scope::kBlocks) {
    quantize_in_blocks(op);
  } else if (op.output(1).count() == 1 && op.threads() > 1) {
    quantize_whole(op);
  } else {
    quantize_each(op);
  }
  return {};
}

}  // namespace

EF_DEFINE_OP(quantize_dynamically, prepare, run);

}  // namespace edgeflow
