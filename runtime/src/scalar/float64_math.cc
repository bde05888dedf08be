#include "scalar/float64_math.h"

#include <cmath>  // only for what IEEE 754 defines exactly
#include <cstdint>
#include <cstring>

namespace edgeflow::float64 {
namespace {

constexpr double kPi = 3.141592653589793;
constexpr double kLn2High = 0.6931471803691238;  // its low bits are 0, so n * kLn2High is exact
constexpr double kLn2Low = 1.9082149292705877e-10;
constexpr double kInfinity = __builtin_inf();
constexpr double kNan = __builtin_nan("");

struct InverseFactorials {
  double of[20] = {1};
  constexpr InverseFactorials() {
    double factorial = 1;
    for (int n = 1; n < 20; ++n) of[n] = 1 / (factorial *= n);
  }
};
constexpr InverseFactorials kInverseFactorial;

// The sum over k of x^k / (first + k * step)!, up to `last`.
double factorial_series(double x, int first, int step, int last) {
  double sum = 0;
  for (int n = last; n >= first; n -= step) sum = sum * x + kInverseFactorial.of[n];
  return sum;
}

// The sum over k of x^k / (2 k + 1), for |x| <= 0.04.
double odd_series(double x) {
  double sum = 0;
  for (int n = 23; n >= 1; n -= 2) sum = sum * x + 1.0 / n;
  return sum;
}

double two_to(int n) {
  const uint64_t bits = static_cast<uint64_t>(n + 1023) << 52;
  double power = 0;
  std::memcpy(&power, &bits, sizeof(power));
  return power;
}

// exp(r) - 1 for |r| <= ln(2) / 2.
double small_expm1(double r) { return r * factorial_series(r, 1, 1, 14); }

// What rounding takes from a * b, by Dekker's method: some C libraries' fma is not fused.
double product_error(double a, double b) {
  const auto upper_half = [](double x) {
    const double scaled = x * (0x1p27 + 1);
    return scaled - (scaled - x);
  };
  const double a1 = upper_half(a);
  const double b1 = upper_half(b);
  return a1 * b1 - a * b + a1 * (b - b1) + (a - a1) * b1 + (a - a1) * (b - b1);
}

// sin(x + quarter_turns * pi / 2)
double sine(double x, int quarter_turns) {
  if (!std::isfinite(x)) return kNan;
  if (std::fabs(x) > 0x1p50) x = std::fmod(x, 2 * kPi);
  const double n = std::rint(x * (2 / kPi));
  const double r = x - n * (kPi / 2) - product_error(n, kPi / 2) - n * 6.123233995736766e-17;
  const int64_t quadrant = static_cast<int64_t>(n) + quarter_turns;
  const double y =
      quadrant & 1 ? factorial_series(-r * r, 0, 2, 18) : r * factorial_series(-r * r, 1, 2, 19);
  return quadrant & 2 ? -y : y;
}

double whole_power(double x, uint32_t exponent) {
  double result = 1;
  for (; exponent; exponent >>= 1, x *= x) result *= exponent & 1 ? x : 1;
  return result;
}

}  // namespace

double exp(double x) {
  if (x != x) return x;
  if (x > 710) return kInfinity;
  if (x < -746) return 0;
  const double n = std::rint(x * 1.4426950408889634);
  const int half = static_cast<int>(n) / 2;
  const double fraction = 1 + small_expm1(x - n * kLn2High - n * kLn2Low);
  return fraction * two_to(half) * two_to(static_cast<int>(n) - half);
}

double log(double x) {
  if (!(x > 0)) return x == 0 ? -kInfinity : kNan;
  if (x == kInfinity) return x;
  int exponent = 0;
  double fraction = std::frexp(x, &exponent);
  if (fraction < 0.7071067811865476) {
    fraction *= 2;
    --exponent;
  }
  const double s = (fraction - 1) / (fraction + 1);
  return exponent * kLn2High + (2 * s * odd_series(s * s) + exponent * kLn2Low);
}

double sin(double x) { return x == 0 ? x : sine(x, 0); }
double cos(double x) { return sine(x, 1); }

double atan(double x) {
  const bool steep = std::fabs(x) > 1;
  double t = steep ? 1 / std::fabs(x) : std::fabs(x);
  double scale = 1;
  for (; t > 0.2; scale *= 2) t /= 1 + std::sqrt(1 + t * t);  // halves the angle
  const double angle = scale * t * odd_series(-t * t);
  return std::copysign(steep ? kPi / 2 - angle : angle, x);
}

double erf(double x) {
  if (!(std::fabs(x) < 6)) return x != x ? x : std::copysign(1.0, x);
  // exp(x^2) * erf(x) has a series whose terms do not cancel.
  double sum = 1;
  double term = 1;
  for (int n = 3; term > sum * 1e-17; n += 2) sum += term *= 2 * x * x / n;
  const double y = 1.1283791670955126 * x * exp(-x * x) * sum;
  return std::fabs(y) > 1 ? std::copysign(1.0, x) : y;
}

double expm1(double x) { return std::fabs(x) < 0.34 ? small_expm1(x) : exp(x) - 1; }

double softplus(double x) {
  const double small = exp(-std::fabs(x));
  const double sum = 1 + small;
  return (x < 0 ? 0 : x) + (log(sum) - (sum - 1 - small) / sum);
}

double tanh(double x) {
  const double below_one = expm1(-2 * std::fabs(x));
  return std::copysign(below_one / (below_one + 2), x);
}

double sigmoid(double x) {
  const double small = exp(-std::fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

double power(double x, double y) {
  if (y == 0 || x == 1 || (x == -1 && std::isinf(y))) return 1;
  const bool whole = std::floor(y) == y;
  if (whole && std::fabs(y) <= 64) {
    const double result = whole_power(x, static_cast<uint32_t>(std::fabs(y)));
    if (y > 0 || std::isnormal(result)) return y > 0 ? result : 1 / result;
  }
  if (x < 0 && !whole && x != -kInfinity) return kNan;
  const double size = y == 0.5 ? std::sqrt(std::fabs(x)) : exp(y * log(std::fabs(x)));
  const bool odd = whole && std::floor(y / 2) != y / 2;
  return odd ? std::copysign(size, x) : size;
}

}  // namespace edgeflow::float64
