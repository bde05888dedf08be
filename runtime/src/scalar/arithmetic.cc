#include "scalar/arithmetic.h"

#include <cmath>

#include "scalar/float64_math.h"

namespace edgeflow {
namespace {

double clamp(double x, double low, double high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

double activated(ActivationKind kind, double alpha, double beta, double x) {
  switch (kind) {
    case ActivationKind::kNone:
      return x;
    case ActivationKind::kClamp:
      return clamp(x, alpha, beta);
    case ActivationKind::kLeakyRelu:
      return x < 0 ? x * alpha : x;
    case ActivationKind::kHardSigmoid:
      return clamp(x * alpha + beta, 0, 1);
    case ActivationKind::kHardSwish:
      return x * clamp(x / 6 + 0.5, 0, 1);
    case ActivationKind::kSigmoid:
      return float64::sigmoid(x);
    case ActivationKind::kSwish:
      return x * float64::sigmoid(x);
    case ActivationKind::kTanh:
      return float64::tanh(x);
    case ActivationKind::kGelu:
      return x * 0.5 * (1 + float64::erf(x * 0.7071067811865476));
    case ActivationKind::kGeluTanh:
      return x * float64::sigmoid(1.5957691216057308 * (x + 0.044715 * x * x * x));
    case ActivationKind::kElu:
      return x < 0 ? float64::expm1(x) * alpha : x;
    case ActivationKind::kSoftplus:
      return float64::softplus(x);
    case ActivationKind::kMish:
      return x * float64::tanh(float64::softplus(x));
  }
  return x;
}

double particular(Operation operation, double x, double y) {
  switch (operation) {
    case Operation::kAbsolute:
      return std::fabs(x);
    case Operation::kNegate:
      return -x;
    case Operation::kSign:
      return x > 0 ? 1 : x < 0 ? -1 : std::fabs(x);
    case Operation::kFloor:
      return std::floor(x);
    case Operation::kCeil:
      return std::ceil(x);
    case Operation::kRoundEven:
      return std::rint(x);
    case Operation::kSqrt:
      return std::sqrt(x);
    case Operation::kExp:
      return float64::exp(x);
    case Operation::kLog:
      return float64::log(x);
    case Operation::kErf:
      return float64::erf(x);
    case Operation::kSin:
      return float64::sin(x);
    case Operation::kCos:
      return float64::cos(x);
    case Operation::kAtan:
      return float64::atan(x);
    case Operation::kSubtract:
      return x - y;
    case Operation::kDivide:
      return x / y;
    case Operation::kRemainder:
      return std::fmod(x, y);
    case Operation::kPower:
      return float64::power(x, y);
    case Operation::kPrelu:
      return x < 0 ? x * y : x;
    default:  // `compute` has the others that take floats
      return NAN;
  }
}

uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
  return result;
}

template <typename T>
uint64_t particular(Operation operation, T x, T y) {
  const auto a = static_cast<uint64_t>(x);
  const auto b = static_cast<uint64_t>(y);
  constexpr uint64_t kMinusOne = ~uint64_t{0};
  const bool negative = std::is_signed_v<T> && a >> 63;
  const bool by_minus_one = std::is_signed_v<T> && b == kMinusOne;
  switch (operation) {
    case Operation::kAbsolute:
      return negative ? 0 - a : a;
    case Operation::kNegate:
      return 0 - a;
    case Operation::kSign:
      return negative ? kMinusOne : a != 0;
    case Operation::kBitwiseNot:
      return ~a;
    case Operation::kSubtract:
      return a - b;
    case Operation::kDivide:
      return y == 0 ? 0 : by_minus_one ? 0 - a : static_cast<uint64_t>(x / y);
    case Operation::kRemainder:
      return y == 0 || by_minus_one ? 0 : static_cast<uint64_t>(x % y);
    case Operation::kPower:
      return std::is_signed_v<T> && b >> 63 && a != 1 && a != kMinusOne ? 0 : wrapping_power(a, b);
    case Operation::kBitwiseAnd:
      return a & b;
    case Operation::kBitwiseOr:
      return a | b;
    case Operation::kBitwiseXor:
      return a ^ b;
    case Operation::kShiftLeft:
      return b < 64 ? a << b : 0;
    case Operation::kShiftRight:
      return b < 64 ? static_cast<uint64_t>(x >> b) : negative ? kMinusOne : 0;
    default:  // `compute` has the others that take integers
      return 0;
  }
}

template <typename T>
void compute(Operation operation, const void* const* operands, void* result, Index count) {
  const int arity = arity_of(operation);
  const auto* x = static_cast<const T*>(operands[0]);
  const auto* y = static_cast<const T*>(operands[arity > 1 ? 1 : 0]);
  const auto* z = static_cast<const T*>(operands[arity - 1]);
  const auto each = [&](auto function) {
    for (Index i = 0; i < count; ++i) static_cast<T*>(result)[i] = static_cast<T>(function(i));
  };
  switch (operation) {
    case Operation::kAdd:
      return each([&](Index i) { return combine(Reduction::kSum, x[i], y[i]); });
    case Operation::kMultiply:
      return each([&](Index i) { return combine(Reduction::kProduct, x[i], y[i]); });
    case Operation::kMinimum:
      return each([&](Index i) { return combine(Reduction::kMinimum, x[i], y[i]); });
    case Operation::kMaximum:
      return each([&](Index i) { return combine(Reduction::kMaximum, x[i], y[i]); });
    case Operation::kEqual:
      return each([&](Index i) { return x[i] == y[i]; });
    case Operation::kLess:
      return each([&](Index i) { return x[i] < y[i]; });
    case Operation::kLessEqual:
      return each([&](Index i) { return x[i] <= y[i]; });
    case Operation::kSelect:
      return each([&](Index i) { return x[i] != 0 ? y[i] : z[i]; });
    default:
      return each([&](Index i) { return particular(operation, x[i], y[i]); });
  }
}

}  // namespace

void wide_elementwise(Operation operation, const ActivationKind activation, double alpha,
                      double beta, Type type, const void* const* operands, void* out, Index count) {
  if (operation == Operation::kActivation) {
    const auto* x = static_cast<const double*>(operands[0]);
    for (Index i = 0; i < count; ++i)
      static_cast<double*>(out)[i] = activated(activation, alpha, beta, x[i]);
  } else if (type == EF_FLOAT64) {
    compute<double>(operation, operands, out, count);
  } else if (type == EF_UINT64) {
    compute<uint64_t>(operation, operands, out, count);
  } else {
    compute<int64_t>(operation, operands, out, count);
  }
}

}  // namespace edgeflow
