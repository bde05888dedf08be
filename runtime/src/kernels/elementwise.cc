#include "kernels/elementwise.h"

#include <utility>

#include "kernels/movement.h"
#include "scalar/float64_math.h"
#include "simd/lanes.h"
#include "simd/math.h"

namespace edgeflow::EF_ISA {
namespace {

template <typename Function, size_t... kOperand>
void map_rows(const ElementwiseOperand* operands, float* out, Index out_step, Index rows,
              Index columns, Function function, std::index_sequence<kOperand...> /*operands*/) {
  const Index steps[] = {operands[kOperand].step...};
  for (Index row = 0; row < rows; ++row, out += out_step) {
    // A repeated element is read again and again from a vector of its copies, so one loop serves.
    alignas(sizeof(F)) float copies[sizeof...(kOperand)][kWidth];
    const float* starts[] = {operands[kOperand].data + row * operands[kOperand].row_step...};
    const auto repeat = [&](size_t i) EF_LAMBDA {
      if (steps[i]) return;
      store(copies[i], splat(*starts[i]));
      starts[i] = copies[i];
    };
    (repeat(kOperand), ...);
    each_vector(columns, [&](Index i, auto lanes) EF_LAMBDA {
      lanes.store(out + i, function(lanes.load(starts[kOperand] + i * steps[kOperand])...));
    });
  }
}

// The commonest case, of two operands without repeats along a row, in a loop with less overhead.
template <typename Function>
void map_pairs(const ElementwiseOperand* operands, float* out, Index out_step, Index rows,
               Index columns, Function function) {
  constexpr int kUnrolled = 4;
  const ElementwiseOperand x = operands[0];
  const ElementwiseOperand y = operands[1];
  for (Index row = 0; row < rows; ++row, out += out_step) {
    const float* left = x.data + row * x.row_step;
    const float* right = y.data + row * y.row_step;
    const auto step = [&](Index i, auto lanes) EF_LAMBDA {
      lanes.store(out + i, function(lanes.load(left + i), lanes.load(right + i)));
    };
    Index done = 0;
    for (; done + Index{kUnrolled} * kWidth <= columns; done += Index{kUnrolled} * kWidth) {
      EF_UNROLL for (int v = 0; v < kUnrolled; ++v) step(done + v * kWidth, AllLanes{});
    }
    each_vector(columns - done, [&](Index i, auto lanes) EF_LAMBDA { step(done + i, lanes); });
  }
}

// Where all the rows share the second operand, as pixels share a number for each channel, it is
// repeated, and short rows are joined into long ones. Gives false if these rows do not suit that.
bool joins_rows(Operation operation, const ElementwiseOperand* operands, float* out, Index out_step,
                Index rows, Index columns) {
  constexpr Index kLongRow = 256;
  if (arity_of(operation) != 2 || !columns || 2 * columns > kLongRow) return false;
  const ElementwiseOperand& x = operands[0];
  const ElementwiseOperand& shared = operands[1];
  const Index together = kLongRow / columns;
  if (rows < 4 * together || !x.step || x.row_step != columns || out_step != columns ||
      !shared.step || shared.row_step) {
    return false;
  }
  alignas(kCacheLine) float repeated[kLongRow];
  copy_words(shared.data, 0, repeated, columns, together, columns);
  const Index length = together * columns;
  ElementwiseOperand joined[] = {{x.data, 1, length}, {repeated, 1, 0}};
  elementwise(operation, {}, joined, out, length, rows / together, length);
  const Index done = rows / together * length;
  joined[0].data += done;
  elementwise(operation, {}, joined, out + done, 0, 1, rows * columns - done);
  return true;
}

void activate_rows(const Activation& activation, const ElementwiseOperand& x, float* out,
                   Index out_step, Index rows, Index columns) {
  const float* from = x.data;
  if (x.step == 0 || (rows > 1 && x.row_step != out_step)) {
    elementwise(Operation::kCast, {}, &x, out, out_step, rows, columns);
    from = out;
  }
  activate(activation, from, out, rows, columns, out_step);
}

// The rare large angles are reduced one by one, in float64.
EF_INLINE F any_sine(F x, int quarter_turns) {
  const F y = sine(x, quarter_turns);
  if (fold_halves<kWidth>(absolute(x) > kLargestAngle ? splat(1.0F) : zero(), Sum{}) == 0) return y;
  float lanes[kWidth];
  store(lanes, x);
  for (float& lane : lanes) {
    lane = static_cast<float>(quarter_turns ? float64::cos(lane) : float64::sin(lane));
  }
  return absolute(x) > kLargestAngle ? load(lanes) : y;
}

// Loops of this fixed length are turned into vectors by the compiler.
constexpr Index kFlagBatch = 64;

template <typename From, typename To>
EF_INLINE void compare_with_zero(const From* __restrict from, To* __restrict to, Index count) {
  Index at = 0;
  for (; at + kFlagBatch <= count; at += kFlagBatch) {
    for (Index i = 0; i < kFlagBatch; ++i) to[at + i] = from[at + i] != 0;
  }
  for (; at < count; ++at) to[at] = from[at] != 0;
}

}  // namespace

void widen_flags(const uint8_t* from, float* to, Index count) {
  compare_with_zero(from, to, count);
}

void narrow_flags(const float* from, uint8_t* to, Index count) {
  compare_with_zero(from, to, count);
}

void elementwise(Operation operation, const Activation& activation,
                 const ElementwiseOperand* operands, float* out, Index out_step, Index rows,
                 Index columns) {
  if (tuning::kSpecializes && joins_rows(operation, operands, out, out_step, rows, columns)) return;
  const auto unary = [&](auto function) {
    map_rows(operands, out, out_step, rows, columns, function, std::make_index_sequence<1>());
  };
  const auto binary = [&](auto function) {
    if (tuning::kSpecializes && operands[0].step && operands[1].step) {
      return map_pairs(operands, out, out_step, rows, columns, function);
    }
    map_rows(operands, out, out_step, rows, columns, function, std::make_index_sequence<2>());
  };
  switch (operation) {
    case Operation::kAbsolute:
      return unary([](F x) EF_LAMBDA { return absolute(x); });
    case Operation::kNegate:
      return unary([](F x) EF_LAMBDA { return -x; });
    case Operation::kSign:
      return unary([](F x) EF_LAMBDA {
        return x > 0.0F ? splat(1.0F) : x < 0.0F ? splat(-1.0F) : absolute(x);
      });
    case Operation::kFloor:
      return unary([](F x) EF_LAMBDA { return floor(x); });
    case Operation::kCeil:
      return unary([](F x) EF_LAMBDA { return ceil(x); });
    case Operation::kRoundEven:
      return unary([](F x) EF_LAMBDA { return round_even(x); });
    case Operation::kSqrt:
      return unary([](F x) EF_LAMBDA { return sqrt(x); });
    case Operation::kExp:
      return unary([](F x) EF_LAMBDA { return exp(x); });
    case Operation::kLog:
      return unary([](F x) EF_LAMBDA { return log(x); });
    case Operation::kErf:
      return unary([](F x) EF_LAMBDA { return erf(x); });
    case Operation::kSin:
    case Operation::kCos:
      return unary([=](F x) EF_LAMBDA { return any_sine(x, operation == Operation::kCos); });
    case Operation::kActivation:
      return activate_rows(activation, operands[0], out, out_step, rows, columns);
    case Operation::kCast:  // from a bool or a float to a float, which here is a copy
      return unary([](F x) EF_LAMBDA { return x; });
    case Operation::kAdd:
      return binary([](F x, F y) EF_LAMBDA { return x + y; });
    case Operation::kSubtract:
      return binary([](F x, F y) EF_LAMBDA { return x - y; });
    case Operation::kMultiply:
      return binary([](F x, F y) EF_LAMBDA { return x * y; });
    case Operation::kDivide:
      return binary([](F x, F y) EF_LAMBDA { return x / y; });
    case Operation::kMinimum:
      return binary([](F x, F y) EF_LAMBDA { return minimum(x, y); });
    case Operation::kMaximum:
      return binary([](F x, F y) EF_LAMBDA { return maximum(x, y); });
    case Operation::kPrelu:
      return binary([](F x, F slope) EF_LAMBDA { return x < 0.0F ? x * slope : x; });
    case Operation::kEqual:
      return binary([](F x, F y) EF_LAMBDA { return x == y ? splat(1.0F) : zero(); });
    case Operation::kLess:
      return binary([](F x, F y) EF_LAMBDA { return x < y ? splat(1.0F) : zero(); });
    case Operation::kLessEqual:
      return binary([](F x, F y) EF_LAMBDA { return x <= y ? splat(1.0F) : zero(); });
    case Operation::kSelect:
      return map_rows(
          operands, out, out_step, rows, columns,
          [](F condition, F x, F y) EF_LAMBDA { return condition != 0.0F ? x : y; },
          std::make_index_sequence<3>());
    // These have no float kernel.
    case Operation::kAtan:
    case Operation::kBitwiseNot:
    case Operation::kRemainder:
    case Operation::kPower:
    case Operation::kBitwiseAnd:
    case Operation::kBitwiseOr:
    case Operation::kBitwiseXor:
    case Operation::kShiftLeft:
    case Operation::kShiftRight:
      return;
  }
}

}  // namespace edgeflow::EF_ISA
