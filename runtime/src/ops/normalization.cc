// Softmax and layer normalization, along the last axis.
#include "kernels/normalization.h"

#include "ops/operands.h"

namespace edgeflow {
namespace {

Status prepare_rows(Op& op) {
  const Tensor& x = op.input(0);
  EF_TRY(require_all_float32(op));
  EF_TRY(require_rank(x, 1));
  op.set_work(5.0 * static_cast<double>(x.count()), 3.0 * static_cast<double>(x.count()));
  return op.set_output(EF_FLOAT32, x.shape);
}

template <typename Visit>
Status each_row(const Op& op, const Visit& visit) {
  const Index length = op.input(0).shape.last();
  op.parallel(op.input(0).count() / length, [&](Index begin, Index end, int /*thread*/) {
    for (Index at = begin * length; at < end * length; at += length) {
      visit(op.input(0).as<float>() + at, op.output().as<float>() + at, length);
    }
  });
  return {};
}

Status run_softmax(Op& op) { return each_row(op, op.kernels().softmax_row); }

Status prepare_layer_norm(Op& op) {
  using namespace ops::layer_norm;
  EF_TRY(prepare_rows(op));
  LayerNorm* norm = nullptr;
  EF_TRY(op.make_plan(norm));
  const auto attributes = op.attributes<Attributes>();
  norm->epsilon = static_cast<float>(attributes.epsilon);
  norm->center = attributes.center;
  for (const Index i : {kGain, kBias}) {
    if (op.optional(i))
      EF_TRY(require_shape("the gain and bias", op.input(i), {op.input(kX).shape.last()}));
  }
  return {};
}

Status run_layer_norm(Op& op) {
  using namespace ops::layer_norm;
  LayerNorm norm = op.plan<LayerNorm>();
  if (op.optional(kGain)) norm.gain = op.input(kGain).as<float>();
  if (op.optional(kBias)) norm.bias = op.input(kBias).as<float>();
  const auto kernel = op.kernels().layer_norm_row;
  return each_row(
      op, [&](const float* from, float* to, Index length) { kernel(norm, from, to, length); });
}

}  // namespace

EF_DEFINE_OP(softmax, prepare_rows, run_softmax);
EF_DEFINE_OP(layer_norm, prepare_layer_norm, run_layer_norm);

}  // namespace edgeflow
