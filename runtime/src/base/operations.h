// The functions that both the kernels and the scalar code compute.
#pragma once

#include <cstdint>

#include "base/enums_generated.h"

namespace edgeflow {

struct Activation {
  ActivationKind kind = ActivationKind::kNone;
  float alpha = 0;
  float beta = 0;
};

constexpr bool compares(Operation operation) {
  return operation == Operation::kEqual || operation == Operation::kLess ||
         operation == Operation::kLessEqual;
}

enum class Reduction : uint8_t { kSum, kProduct, kMinimum, kMaximum };

}  // namespace edgeflow
