// The functions that both the kernels and the scalar code compute.
#pragma once

#include <cstdint>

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

// The numbers are the primitives' opcodes.
enum class Operation : uint8_t {
  kAbsolute = 1,
  kNegate,
  kSign,
  kFloor,
  kCeil,
  kRoundEven,
  kSqrt,
  kExp,
  kLog,
  kErf,
  kSin,
  kCos,
  kAtan,
  kActivation,
  kBitwiseNot,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kRemainder,
  kPower,
  kMinimum,
  kMaximum,
  kPrelu,
  kEqual,
  kLess,
  kLessEqual,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kShiftLeft,
  kShiftRight,
  kSelect,
  kCast,  // from a bool or a float to a float, which here is a copy
};

constexpr int arity_of(Operation operation) {
  if (operation == Operation::kSelect) return 3;
  return operation >= Operation::kAdd && operation != Operation::kCast ? 2 : 1;
}

constexpr bool compares(Operation operation) {
  return operation >= Operation::kEqual && operation <= Operation::kLessEqual;
}

enum class Reduction : uint8_t { kSum, kProduct, kMinimum, kMaximum };

}  // namespace edgeflow
