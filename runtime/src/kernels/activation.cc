#include "kernels/activation.h"

#include "kernels/cheap_activations.h"
#include "simd/math.h"

namespace edgeflow::EF_ISA {

void activate(const Activation& activation, const float* from, float* to, Index rows, Index columns,
              Index stride) {
  if (columns == stride) {
    columns *= rows;
    rows = 1;
  }
  const auto apply = [=](auto function) EF_LAMBDA {
    for (Index row = 0; row < rows; ++row) {
      const float* source = from + row * stride;
      float* target = to + row * stride;
      each_vector(columns, [=](Index i, auto lanes) EF_LAMBDA {
        lanes.store(target + i, function(lanes.load(source + i)));
      });
    }
  };
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (activation.kind) {
    case ActivationKind::kNone:
      return apply([](F x) EF_LAMBDA { return x; });
    case ActivationKind::kClamp:
      return apply([=](F x) EF_LAMBDA { return clamp(x, splat(alpha), splat(beta)); });
    case ActivationKind::kLeakyRelu:
      return apply([=](F x) EF_LAMBDA { return select(x < 0.0F, x * alpha, x); });
    case ActivationKind::kHardSigmoid:
      return apply([=](F x) EF_LAMBDA { return hard_sigmoid(x, alpha, beta); });
    case ActivationKind::kHardSwish:
      return apply([](F x) EF_LAMBDA { return hard_swish(x); });
    case ActivationKind::kSigmoid:
      return apply([](F x) EF_LAMBDA { return sigmoid(x); });
    case ActivationKind::kSwish:
      return apply([](F x) EF_LAMBDA { return x * sigmoid(x); });
    case ActivationKind::kTanh:
      return apply([](F x) EF_LAMBDA { return tanh(x); });
    case ActivationKind::kGelu:
      return apply([](F x) EF_LAMBDA { return gelu(x); });
    case ActivationKind::kGeluTanh:
      return apply([](F x) EF_LAMBDA { return gelu_tanh(x); });
    case ActivationKind::kElu:
      return apply([=](F x)
                       EF_LAMBDA { return select(x < 0.0F, expm1_of_negative(x) * alpha, x); });
    case ActivationKind::kSoftplus:
      return apply([](F x) EF_LAMBDA { return softplus(x); });
    case ActivationKind::kMish:
      return apply([](F x) EF_LAMBDA { return mish(x); });
  }
}

}  // namespace edgeflow::EF_ISA
