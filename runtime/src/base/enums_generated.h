// Written by runtime/schema/generate_ops.py from the table of primitives. Do not edit.
// The enums that a model's file holds.
// clang-format off
#pragma once

#include <cstdint>

namespace edgeflow {

enum class ActivationKind : uint8_t {
  kNone = 0,
  kClamp = 1,
  kLeakyRelu = 2,
  kHardSigmoid = 3,
  kHardSwish = 4,
  kSigmoid = 5,
  kSwish = 6,
  kTanh = 7,
  kGelu = 8,
  kGeluTanh = 9,
  kElu = 10,
  kSoftplus = 11,
  kMish = 12,
};
constexpr int kActivationKindCount = 13;

enum class PadMode : uint8_t {
  kConstant = 0,
  kReflect = 1,
  kSymmetric = 2,
  kEdge = 3,
  kWrap = 4,
};
constexpr int kPadModeCount = 5;

enum class Combine : uint8_t {
  kReplace = 0,
  kAdd = 1,
  kMultiply = 2,
  kMinimum = 3,
  kMaximum = 4,
};
constexpr int kCombineCount = 5;

enum class Padding : uint8_t {
  kExplicit = 0,
  kSameUpper = 1,
  kSameLower = 2,
  kCeil = 3,
};
constexpr int kPaddingCount = 4;

enum class Algorithm : uint8_t {
  kDirect = 0,
  kWinograd = 1,
};
constexpr int kAlgorithmCount = 2;

enum class Scope : uint8_t {
  kTensor = 0,
  kImages = 1,
  kRows = 2,
  kBlocks = 3,
};
constexpr int kScopeCount = 4;

enum class PixelFilter : uint8_t {
  kNearest = 0,
  kBox = 1,
  kBilinear = 2,
  kHamming = 3,
  kBicubic = 4,
  kLanczos = 5,
};
constexpr int kPixelFilterCount = 6;

// What the elementwise kernels compute, numbered by opcode.
enum class Operation : uint8_t {
  kAbsolute = 1,
  kNegate = 2,
  kSign = 3,
  kFloor = 4,
  kCeil = 5,
  kRoundEven = 6,
  kSqrt = 7,
  kExp = 8,
  kLog = 9,
  kErf = 10,
  kSin = 11,
  kCos = 12,
  kAtan = 13,
  kActivation = 14,
  kBitwiseNot = 15,
  kAdd = 16,
  kSubtract = 17,
  kMultiply = 18,
  kDivide = 19,
  kRemainder = 20,
  kPower = 21,
  kMinimum = 22,
  kMaximum = 23,
  kPrelu = 24,
  kEqual = 25,
  kLess = 26,
  kLessEqual = 27,
  kBitwiseAnd = 28,
  kBitwiseOr = 29,
  kBitwiseXor = 30,
  kShiftLeft = 31,
  kShiftRight = 32,
  kSelect = 33,
  kCast = 34,
};

constexpr int arity_of(Operation operation) {
  switch (operation) {
    case Operation::kAbsolute:
    case Operation::kNegate:
    case Operation::kSign:
    case Operation::kFloor:
    case Operation::kCeil:
    case Operation::kRoundEven:
    case Operation::kSqrt:
    case Operation::kExp:
    case Operation::kLog:
    case Operation::kErf:
    case Operation::kSin:
    case Operation::kCos:
    case Operation::kAtan:
    case Operation::kActivation:
    case Operation::kBitwiseNot:
    case Operation::kCast:
      return 1;
    case Operation::kAdd:
    case Operation::kSubtract:
    case Operation::kMultiply:
    case Operation::kDivide:
    case Operation::kRemainder:
    case Operation::kPower:
    case Operation::kMinimum:
    case Operation::kMaximum:
    case Operation::kPrelu:
    case Operation::kEqual:
    case Operation::kLess:
    case Operation::kLessEqual:
    case Operation::kBitwiseAnd:
    case Operation::kBitwiseOr:
    case Operation::kBitwiseXor:
    case Operation::kShiftLeft:
    case Operation::kShiftRight:
      return 2;
    case Operation::kSelect:
      return 3;
  }
  return {};
}

// The others are computed in float64, and cannot be steps of fused_elementwise.
constexpr bool has_float_kernel(Operation operation) {
  switch (operation) {
    case Operation::kAbsolute:
    case Operation::kNegate:
    case Operation::kSign:
    case Operation::kFloor:
    case Operation::kCeil:
    case Operation::kRoundEven:
    case Operation::kSqrt:
    case Operation::kExp:
    case Operation::kLog:
    case Operation::kErf:
    case Operation::kSin:
    case Operation::kCos:
    case Operation::kActivation:
    case Operation::kAdd:
    case Operation::kSubtract:
    case Operation::kMultiply:
    case Operation::kDivide:
    case Operation::kMinimum:
    case Operation::kMaximum:
    case Operation::kPrelu:
    case Operation::kEqual:
    case Operation::kLess:
    case Operation::kLessEqual:
    case Operation::kSelect:
    case Operation::kCast:
      return true;
    case Operation::kAtan:
    case Operation::kBitwiseNot:
    case Operation::kRemainder:
    case Operation::kPower:
    case Operation::kBitwiseAnd:
    case Operation::kBitwiseOr:
    case Operation::kBitwiseXor:
    case Operation::kShiftLeft:
    case Operation::kShiftRight:
      return false;
  }
  return {};
}

// Bit t is set if the operation takes the ef_type t.
constexpr unsigned accepted_types(Operation operation) {
  switch (operation) {
    case Operation::kAbsolute:
    case Operation::kNegate:
    case Operation::kSign:
    case Operation::kAdd:
    case Operation::kSubtract:
    case Operation::kMultiply:
    case Operation::kDivide:
    case Operation::kRemainder:
    case Operation::kPower:
    case Operation::kMinimum:
    case Operation::kMaximum:
    case Operation::kLess:
    case Operation::kLessEqual:
      return 0b011111111111;
    case Operation::kFloor:
    case Operation::kCeil:
    case Operation::kRoundEven:
    case Operation::kSqrt:
    case Operation::kExp:
    case Operation::kLog:
    case Operation::kErf:
    case Operation::kSin:
    case Operation::kCos:
    case Operation::kAtan:
    case Operation::kActivation:
    case Operation::kPrelu:
      return 0b000000000111;
    case Operation::kBitwiseNot:
    case Operation::kBitwiseAnd:
    case Operation::kBitwiseOr:
    case Operation::kBitwiseXor:
      return 0b111111111000;
    case Operation::kEqual:
    case Operation::kSelect:
    case Operation::kCast:
      return 0b111111111111;
    case Operation::kShiftLeft:
    case Operation::kShiftRight:
      return 0b011111111000;
  }
  return {};
}

}  // namespace edgeflow
