// Activation functions over a block of floats.
#pragma once

#include "kernels/dispatch.h"

namespace edgeflow {

// As the converter's Activation.
struct Activation {
  enum Kind : uint8_t {
    kNone,
    kClamp,
    kLeakyRelu,
    kHardSigmoid,
    kHardSwish,
    kSigmoid,
    kSwish,
    kTanh,
    kGelu,
    kGeluTanh,
    kElu,
    kSoftplus,
    kMish,
  };

  Kind kind = kNone;
  float alpha = 0;
  float beta = 0;
};

// What follows a product: activation(product + bias + residual). The chain of multiply-adds starts
// from the bias. The residual is laid out as the result is.
struct Epilogue {
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation;
};

EF_DECLARE_KERNELS(
    // `to` may be `from`. Both have rows `stride` apart.
    void activate(const Activation& activation, const float* from, float* to, Index rows,
                  Index columns, Index stride);)

}  // namespace edgeflow
