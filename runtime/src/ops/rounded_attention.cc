// Attention whose two products are of int16, one band of queries at a time. The converter's entry
// says how each operand is rounded.
#include <algorithm>
#include <cmath>

#include "kernels/gemm.h"
#include "kernels/integer/shorts.h"
#include "kernels/normalization.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

using namespace ops::rounded_attention;

constexpr Index kBand = kRowGrain;
// Within these limits, every sum fits int32.
constexpr Index kMostDepth = 128;
constexpr Index kMostKeys = 1 << 16;
constexpr float kLargestQuery = 4095;
constexpr float kLargestKey = 4095;
constexpr float kLargestValue = 1900;
constexpr float kLargestWeight = 32767;
constexpr float kAllWeights = 1 << 20;
constexpr float kLeastSize = 1e-15F;

struct Plan {
  float scale;
  Index tokens;
  Index length;
  Index heads;
  Index depth;
  Index value_depth;
  // A thread's scratch holds the keys, the values and a band of scores, in floats.
  Index values_offset;
  Index scores_offset;
  Index scores_step;
};

Status prepare(Op& op) {
  EF_TRY(require_all_float32(op));
  for (const Index i : {kQueries, kKeys, kValues}) EF_TRY(require_rank(op.input(i), 4, 4));
  const Shape& queries = op.input(kQueries).shape;
  const Shape& values = op.input(kValues).shape;
  Plan* plan = nullptr;
  EF_TRY(op.make_plan(plan));
  plan->scale = static_cast<float>(op.attributes<Attributes>().scale);
  plan->tokens = queries[1];
  plan->heads = queries[2];
  plan->depth = queries[3];
  plan->length = values[1];
  plan->value_depth = values[3];
  Shape shape = {queries[0], plan->length, plan->heads, plan->depth};
  EF_TRY(require_shape("the keys", op.input(kKeys), shape));
  shape[3] = plan->value_depth;
  EF_TRY(require_shape("the values", op.input(kValues), shape));
  EF_REQUIRE(plan->depth && plan->depth <= kMostDepth && plan->length && plan->length <= kMostKeys,
             "it cannot round keys of {}", op.input(kKeys).shape);
  shape[1] = plan->tokens;
  EF_TRY(op.set_output(EF_FLOAT32, shape));

  const double scores =
      static_cast<double>(shape.product(0, 3)) * static_cast<double>(plan->length);
  op.set_work(scores * static_cast<double>(plan->depth + plan->value_depth), 2 * scores);
  // An odd number of cache lines keeps the rows of a band in different sets.
  plan->scores_step = round_up(plan->length, kPanelWidth) | kPanelWidth;
  const Index value_columns = round_up(plan->value_depth, kPanelWidth);
  const Index floats = capped_product(plan->scores_step, plan->depth + value_columns + kBand);
  EF_TRY(op.request_scratch(capped_product(floats, sizeof(float))));
  plan->values_offset = plan->scores_step * plan->depth;
  plan->scores_offset = plan->values_offset + plan->length * value_columns;
  return {};
}

// What makes the largest of the elements `largest`; NaN if any of them is not finite.
float factor_for(const Kernels& kernels, const float* elements, Index count, float largest) {
  const float size = kernels.largest_size(elements, count);
  return std::isfinite(size) ? largest / std::max(size, kLeastSize) : NAN;
}

// One head of one item, with its rounded keys and values in a thread's scratch.
class Head {
 public:
  Head(const Op& op, Index index, int thread)
      : op_(op),
        plan_(op.plan<Plan>()),
        kernels_(op.kernels()),
        index_(index),
        keys_(op.scratch<float>(thread)),
        values_(keys_ + plan_.values_offset),
        scores_(keys_ + plan_.scores_offset) {
    kernels_.pack_panels(row_of(op.input(kKeys), 0), 1, plan_.heads * plan_.depth, plan_.depth,
                         plan_.length, keys_);
    kernels_.pack_panels(row_of(op.input(kValues), 0), plan_.heads * plan_.value_depth, 1,
                         plan_.length, plan_.value_depth, values_);
    key_factor_ = round(keys_, plan_.depth, plan_.length, kLargestKey);
    value_factor_ = round(values_, plan_.length, plan_.value_depth, kLargestValue);
  }

  void attend(Index first) const {
    const Index rows = lesser(plan_.tokens - first, kBand);
    float queries[kBand][kMostDepth];
    float steps[kBand];
    for (Index row = 0; row < rows; ++row) {
      std::copy_n(row_of(op_.input(kQueries), first + row), plan_.depth, queries[row]);
      const float factor = factor_for(kernels_, queries[row], plan_.depth, kLargestQuery);
      kernels_.round_row(queries[row], plan_.depth, factor);
      steps[row] = plan_.scale / factor / key_factor_;
    }
    kernels_.multiply_shorts(
        {queries[0], kMostDepth, keys_, plan_.depth, steps, scores_, plan_.scores_step}, rows,
        plan_.length);

    for (Index row = 0; row < rows; ++row) {
      float* weights = scores_ + row * plan_.scores_step;
      float sum = 0;
      kernels_.attention_weights({weights, 1, 0, plan_.length, 1, nullptr, 0, 0}, &sum);
      const float factor = sum > 0 ? std::min(kAllWeights / sum, kLargestWeight) : NAN;
      kernels_.round_row(weights, plan_.length, factor);
      steps[row] = 1 / (factor * sum) / value_factor_;
    }
    kernels_.multiply_shorts({scores_, plan_.scores_step, values_, plan_.length, steps,
                              row_of(op_.output(), first), plan_.heads * plan_.value_depth},
                             rows, plan_.value_depth);
  }

 private:
  float* row_of(const Tensor& tensor, Index position) const {
    const Index row = (index_ / plan_.heads * tensor.shape[1] + position) * plan_.heads;
    return tensor.as<float>() + (row + index_ % plan_.heads) * tensor.shape.last();
  }

  // Gives the factor.
  float round(float* panels, Index depth, Index columns, float largest) const {
    const Index count = depth * round_up(columns, kPanelWidth);
    const float factor = factor_for(kernels_, panels, count, largest);
    kernels_.round_panels(panels, depth, columns, factor);
    return factor;
  }

  const Op& op_;
  const Plan& plan_;
  const Kernels& kernels_;
  // Counts through the whole batch.
  Index index_;
  float* keys_;
  float* values_;
  float* scores_;
  float key_factor_ = 0;
  float value_factor_ = 0;
};

Status run(Op& op) {
  const Plan& plan = op.plan<Plan>();
  if (!op.output().count()) return {};
  const Index bands = divide_up(plan.tokens, kBand);
  const Index heads = op.output().shape[0] * plan.heads;
  op.parallel(heads * bands, [&](Index begin, Index end, int thread) {
    for (Index task = begin; task < end;) {
      const Head head(op, task / bands, thread);
      const Index head_end = lesser(round_up(task + 1, bands), end);
      for (; task < head_end; ++task) head.attend(task % bands * kBand);
    }
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(rounded_attention, prepare, run);

}  // namespace edgeflow
