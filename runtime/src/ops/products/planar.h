// Cutting a convolution with narrow groups into patches whose planes stay in the cache.
#pragma once

#include "kernels/planar.h"
#include "ops/op.h"

namespace edgeflow {

// Describes the layer, and gives whether the planar kernel is the one to run it.
bool plan_planar(const Op& op, const Window& window, Index groups, const Tensor& weights,
                 PlanarConvolution& layer);

}  // namespace edgeflow
