// Written by runtime/schema/generate_ops.py from the table of primitives. Do not edit.
// For each op: its operands by name, its attributes, and what the loader checks.
// clang-format off
#pragma once

#include "ops/signature.h"

namespace edgeflow::ops {

namespace absolute {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/1,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace absolute

namespace negate {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/2,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace negate

namespace sign {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/3,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace sign

namespace floor {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/4,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace floor

namespace ceil {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/5,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace ceil

namespace round_even {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/6,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace round_even

namespace sqrt {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/7,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace sqrt

namespace exp {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/8,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace exp

namespace log {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/9,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace log

namespace erf {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/10,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace erf

namespace sin {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/11,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace sin

namespace cos {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/12,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace cos

namespace atan {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/13,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace atan

namespace activation {
enum Operand { kX };
struct Attributes {
  ActivationKind activation = {};
  double alpha = {};
  double beta = {};

  void read(AttributeReader& reader) {
    activation = reader.choice<ActivationKind>(kActivationKindCount);
    alpha = reader.real();
    beta = reader.real();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/14,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace activation

namespace bitwise_not {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/15,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace bitwise_not

namespace add {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/16,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace add

namespace subtract {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/17,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace subtract

namespace multiply {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/18,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace multiply

namespace divide {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/19,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace divide

namespace remainder {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/20,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace remainder

namespace power {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/21,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace power

namespace minimum {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/22,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace minimum

namespace maximum {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/23,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace maximum

namespace prelu {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/24,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace prelu

namespace equal {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/25,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace equal

namespace less {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/26,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace less

namespace less_equal {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/27,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace less_equal

namespace bitwise_and {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/28,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace bitwise_and

namespace bitwise_or {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/29,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace bitwise_or

namespace bitwise_xor {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/30,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace bitwise_xor

namespace shift_left {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/31,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace shift_left

namespace shift_right {
enum Operand { kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/32,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace shift_right

namespace select {
enum Operand { kCondition, kX, kY };
constexpr OpSignature kSignature = {
  /*opcode=*/33,
  /*version=*/1,
  /*fewest_operands=*/3,
  /*most_operands=*/3,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kCondition) | only_operand(kX) | only_operand(kY),
  /*read_attributes=*/nullptr,
};
}  // namespace select

namespace cast {
enum Operand { kX };
struct Attributes {
  Type dtype = {};

  void read(AttributeReader& reader) {
    dtype = reader.type();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/34,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace cast

namespace bitcast {
enum Operand { kX };
struct Attributes {
  Type dtype = {};

  void read(AttributeReader& reader) {
    dtype = reader.type();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/35,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace bitcast

namespace shape_of {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/40,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace shape_of

namespace reshape {
enum Operand { kX, kShape };
constexpr OpSignature kSignature = {
  /*opcode=*/41,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kShape),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace reshape

namespace transpose {
enum Operand { kX };
struct Attributes {
  Span<int32_t> axes = {};

  void read(AttributeReader& reader) {
    axes = reader.list(0, 7);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/42,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace transpose

namespace broadcast {
enum Operand { kX, kShape };
constexpr OpSignature kSignature = {
  /*opcode=*/43,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kShape),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace broadcast

namespace concatenate {
enum Operand { kParts };
struct Attributes {
  int axis = {};

  void read(AttributeReader& reader) {
    axis = reader.integer(0, 7);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/44,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/kAnyNumber,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace concatenate

namespace strided_slice {
enum Operand { kX, kStarts, kEnds, kSteps };
constexpr OpSignature kSignature = {
  /*opcode=*/45,
  /*version=*/1,
  /*fewest_operands=*/4,
  /*most_operands=*/4,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kStarts) | only_operand(kEnds) | only_operand(kSteps),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace strided_slice

namespace pad {
enum Operand { kX, kBefore, kAfter, kValue };
struct Attributes {
  PadMode mode = {};

  void read(AttributeReader& reader) {
    mode = reader.choice<PadMode>(kPadModeCount);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/46,
  /*version=*/1,
  /*fewest_operands=*/4,
  /*most_operands=*/4,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kBefore) | only_operand(kAfter),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace pad

namespace iota {
enum Operand { kCount };
constexpr OpSignature kSignature = {
  /*opcode=*/47,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kCount),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace iota

namespace gather {
enum Operand { kX, kIndices };
struct Attributes {
  int axis = {};

  void read(AttributeReader& reader) {
    axis = reader.integer(0, 7);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/50,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/only_operand(kX),
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace gather

namespace gather_nd {
enum Operand { kX, kIndices };
constexpr OpSignature kSignature = {
  /*opcode=*/51,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace gather_nd

namespace scatter_nd {
enum Operand { kX, kIndices, kUpdates };
struct Attributes {
  Combine combine = {};

  void read(AttributeReader& reader) {
    combine = reader.choice<Combine>(kCombineCount);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/52,
  /*version=*/1,
  /*fewest_operands=*/3,
  /*most_operands=*/3,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace scatter_nd

namespace interpolate {
enum Operand { kX, kIndices, kWeights };
struct Attributes {
  int axis = {};

  void read(AttributeReader& reader) {
    axis = reader.integer(0, 7);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/53,
  /*version=*/1,
  /*fewest_operands=*/3,
  /*most_operands=*/3,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace interpolate

namespace reduce_sum {
enum Operand { kX, kAxes };
constexpr OpSignature kSignature = {
  /*opcode=*/60,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kAxes),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace reduce_sum

namespace reduce_mean {
enum Operand { kX, kAxes };
constexpr OpSignature kSignature = {
  /*opcode=*/61,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kAxes),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace reduce_mean

namespace reduce_product {
enum Operand { kX, kAxes };
constexpr OpSignature kSignature = {
  /*opcode=*/62,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kAxes),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace reduce_product

namespace reduce_min {
enum Operand { kX, kAxes };
constexpr OpSignature kSignature = {
  /*opcode=*/63,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kAxes),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace reduce_min

namespace reduce_max {
enum Operand { kX, kAxes };
constexpr OpSignature kSignature = {
  /*opcode=*/64,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kAxes),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace reduce_max

namespace cumulate {
enum Operand { kX };
struct Attributes {
  bool product = {};

  void read(AttributeReader& reader) {
    product = reader.flag();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/65,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace cumulate

namespace softmax {
enum Operand { kX };
constexpr OpSignature kSignature = {
  /*opcode=*/66,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace softmax

namespace layer_norm {
enum Operand { kX, kGain, kBias };
struct Attributes {
  double epsilon = {};
  bool center = {};

  void read(AttributeReader& reader) {
    epsilon = reader.real();
    center = reader.flag();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/67,
  /*version=*/1,
  /*fewest_operands=*/3,
  /*most_operands=*/3,
  /*results=*/1,
  /*optional=*/only_operand(kGain) | only_operand(kBias),
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace layer_norm

namespace group_norm {
enum Operand { kX, kGain, kBias };
struct Attributes {
  int groups = {};
  double epsilon = {};
  ActivationKind activation = {};
  double alpha = {};
  double beta = {};

  void read(AttributeReader& reader) {
    groups = reader.integer(1, INT32_MAX);
    epsilon = reader.real();
    activation = reader.choice<ActivationKind>(kActivationKindCount);
    alpha = reader.real();
    beta = reader.real();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/68,
  /*version=*/1,
  /*fewest_operands=*/3,
  /*most_operands=*/3,
  /*results=*/1,
  /*optional=*/only_operand(kGain) | only_operand(kBias),
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace group_norm

namespace top_k {
enum Operand { kX, kK };
struct Attributes {
  bool largest = {};

  void read(AttributeReader& reader) {
    largest = reader.flag();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/70,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/2,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kK),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace top_k

namespace true_places {
enum Operand { kMask };
constexpr OpSignature kSignature = {
  /*opcode=*/71,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/2,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace true_places

namespace suppress_boxes {
enum Operand { kBoxes, kScores, kLimit, kOverlap, kThreshold };
constexpr OpSignature kSignature = {
  /*opcode=*/72,
  /*version=*/1,
  /*fewest_operands=*/5,
  /*most_operands=*/5,
  /*results=*/2,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kLimit),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace suppress_boxes

namespace max_pool {
enum Operand { kX };
struct Attributes {
  int size[2] = {};
  int strides[2] = {};
  int dilations[2] = {};
  Padding padding = {};
  int pads[4] = {};

  void read(AttributeReader& reader) {
    reader.integers(size, 1, 4194304);
    reader.integers(strides, 1, 4194304);
    reader.integers(dilations, 1, 4194304);
    padding = reader.choice<Padding>(kPaddingCount);
    reader.integers(pads, 0, 4194304);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/80,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace max_pool

namespace average_pool {
enum Operand { kX };
struct Attributes {
  int size[2] = {};
  int strides[2] = {};
  int dilations[2] = {};
  Padding padding = {};
  int pads[4] = {};
  bool count_padding = {};

  void read(AttributeReader& reader) {
    reader.integers(size, 1, 4194304);
    reader.integers(strides, 1, 4194304);
    reader.integers(dilations, 1, 4194304);
    padding = reader.choice<Padding>(kPaddingCount);
    reader.integers(pads, 0, 4194304);
    count_padding = reader.flag();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/81,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace average_pool

namespace patches {
enum Operand { kX };
struct Attributes {
  int size[2] = {};
  int strides[2] = {};
  int dilations[2] = {};
  Padding padding = {};
  int pads[4] = {};

  void read(AttributeReader& reader) {
    reader.integers(size, 1, 4194304);
    reader.integers(strides, 1, 4194304);
    reader.integers(dilations, 1, 4194304);
    padding = reader.choice<Padding>(kPaddingCount);
    reader.integers(pads, 0, 4194304);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/82,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace patches

namespace fold {
enum Operand { kWindows, kImageSize };
struct Attributes {
  int size[2] = {};
  int strides[2] = {};
  int dilations[2] = {};
  Padding padding = {};
  int pads[4] = {};

  void read(AttributeReader& reader) {
    reader.integers(size, 1, 4194304);
    reader.integers(strides, 1, 4194304);
    reader.integers(dilations, 1, 4194304);
    padding = reader.choice<Padding>(kPaddingCount);
    reader.integers(pads, 0, 4194304);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/83,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kImageSize),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace fold

namespace matmul {
enum Operand { kX, kWeights, kBias, kResidual };
struct Attributes {
  bool transpose_a = {};
  bool transpose_b = {};
  ActivationKind activation = {};
  double alpha = {};
  double beta = {};

  void read(AttributeReader& reader) {
    transpose_a = reader.flag();
    transpose_b = reader.flag();
    activation = reader.choice<ActivationKind>(kActivationKindCount);
    alpha = reader.real();
    beta = reader.real();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/90,
  /*version=*/1,
  /*fewest_operands=*/4,
  /*most_operands=*/4,
  /*results=*/1,
  /*optional=*/only_operand(kBias) | only_operand(kResidual),
  /*read_when_planning=*/0,
  /*any_layout=*/only_operand(kWeights),
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace matmul

namespace convolution {
enum Operand { kX, kWeights, kBias, kResidual };
struct Attributes {
  int strides[2] = {};
  int dilations[2] = {};
  Padding padding = {};
  int pads[4] = {};
  int groups = {};
  Algorithm algorithm = {};
  ActivationKind activation = {};
  double alpha = {};
  double beta = {};

  void read(AttributeReader& reader) {
    reader.integers(strides, 1, 4194304);
    reader.integers(dilations, 1, 4194304);
    padding = reader.choice<Padding>(kPaddingCount);
    reader.integers(pads, 0, 4194304);
    groups = reader.integer(1, INT32_MAX);
    algorithm = reader.choice<Algorithm>(kAlgorithmCount);
    activation = reader.choice<ActivationKind>(kActivationKindCount);
    alpha = reader.real();
    beta = reader.real();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/91,
  /*version=*/1,
  /*fewest_operands=*/4,
  /*most_operands=*/4,
  /*results=*/1,
  /*optional=*/only_operand(kBias) | only_operand(kResidual),
  /*read_when_planning=*/0,
  /*any_layout=*/only_operand(kWeights),
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace convolution

namespace attention {
enum Operand { kQueries, kKeys, kValues, kMask };
struct Attributes {
  double scale = {};
  int heads_first[4] = {};
  bool zero_masked_rows = {};

  void read(AttributeReader& reader) {
    scale = reader.real();
    reader.integers(heads_first, 0, 1);
    zero_masked_rows = reader.flag();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/92,
  /*version=*/1,
  /*fewest_operands=*/4,
  /*most_operands=*/4,
  /*results=*/1,
  /*optional=*/only_operand(kMask),
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace attention

namespace cond {
enum Operand { kFlag, kOperands };
struct Attributes {
  int if_true = {};
  int if_false = {};

  void read(AttributeReader& reader) {
    if_true = reader.graph();
    if_false = reader.graph();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/100,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/kAnyNumber,
  /*results=*/kAnyNumber,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace cond

namespace while_loop {
enum Operand { kFlag, kOperands };
struct Attributes {
  int body = {};
  int carried = {};

  void read(AttributeReader& reader) {
    body = reader.graph();
    carried = reader.integer(0, INT32_MAX);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/101,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/kAnyNumber,
  /*results=*/kAnyNumber,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace while_loop

namespace scan {
enum Operand { kOperands };
struct Attributes {
  int body = {};
  int carried = {};
  int scanned = {};
  bool reverse = {};

  void read(AttributeReader& reader) {
    body = reader.graph();
    carried = reader.integer(0, INT32_MAX);
    scanned = reader.integer(0, INT32_MAX);
    reverse = reader.flag();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/102,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/kAnyNumber,
  /*results=*/kAnyNumber,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace scan

namespace check {
enum Operand { kX, kFlag };
struct Attributes {
  const char* message = {};

  void read(AttributeReader& reader) {
    message = reader.text();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/103,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kFlag),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace check

namespace random_uniform {
enum Operand { kShape, kKey };
constexpr OpSignature kSignature = {
  /*opcode=*/110,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kShape),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace random_uniform

namespace quantize {
enum Operand { kX, kScale, kZeroPoint };
struct Attributes {
  int axis = {};
  int block = {};

  void read(AttributeReader& reader) {
    axis = reader.integer(-8, 8);
    block = reader.integer(0, INT32_MAX);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/120,
  /*version=*/1,
  /*fewest_operands=*/3,
  /*most_operands=*/3,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace quantize

namespace dequantize {
enum Operand { kX, kScale, kZeroPoint };
struct Attributes {
  int axis = {};
  int block = {};

  void read(AttributeReader& reader) {
    axis = reader.integer(-8, 8);
    block = reader.integer(0, INT32_MAX);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/121,
  /*version=*/1,
  /*fewest_operands=*/3,
  /*most_operands=*/3,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace dequantize

namespace quantize_dynamically {
enum Operand { kX };
struct Attributes {
  Scope scope = {};
  int block = {};

  void read(AttributeReader& reader) {
    scope = reader.choice<Scope>(kScopeCount);
    block = reader.integer(0, INT32_MAX);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/122,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/3,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace quantize_dynamically

namespace integer_product {
enum Operand { kX, kWeights, kZeroPoints, kScales, kBias, kResidual };
struct Attributes {
  int size[2] = {};
  int strides[2] = {};
  int dilations[2] = {};
  Padding padding = {};
  int pads[4] = {};
  int groups = {};
  uint8_t zero_point = {};
  uint8_t output[3] = {};
  uint8_t residual_zero_point = {};
  double residual_scale = {};
  uint8_t first_output[3] = {};
  double first_scale = {};

  void read(AttributeReader& reader) {
    reader.integers(size, 1, 4194304);
    reader.integers(strides, 1, 4194304);
    reader.integers(dilations, 1, 4194304);
    padding = reader.choice<Padding>(kPaddingCount);
    reader.integers(pads, 0, 4194304);
    groups = reader.integer(1, INT32_MAX);
    zero_point = reader.integer(0, 255);
    reader.integers(output, 0, 255);
    residual_zero_point = reader.integer(0, 255);
    residual_scale = reader.real(-16384, 16384);
    reader.integers(first_output, 0, 255);
    first_scale = reader.real(-16384, 16384);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/130,
  /*version=*/1,
  /*fewest_operands=*/6,
  /*most_operands=*/6,
  /*results=*/1,
  /*optional=*/only_operand(kZeroPoints) | only_operand(kBias) | only_operand(kResidual),
  /*read_when_planning=*/0,
  /*any_layout=*/only_operand(kWeights),
  /*in_place=*/only_operand(kResidual),
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace integer_product

namespace dynamic_product {
enum Operand { kX, kWeights, kZeroPoints, kScales, kBias, kResidual, kXScale, kXZeroPoint };
struct Attributes {
  int size[2] = {};
  int strides[2] = {};
  int dilations[2] = {};
  Padding padding = {};
  int pads[4] = {};
  int groups = {};
  ActivationKind activation = {};
  double alpha = {};
  double beta = {};

  void read(AttributeReader& reader) {
    reader.integers(size, 1, 4194304);
    reader.integers(strides, 1, 4194304);
    reader.integers(dilations, 1, 4194304);
    padding = reader.choice<Padding>(kPaddingCount);
    reader.integers(pads, 0, 4194304);
    groups = reader.integer(1, INT32_MAX);
    activation = reader.choice<ActivationKind>(kActivationKindCount);
    alpha = reader.real();
    beta = reader.real();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/131,
  /*version=*/1,
  /*fewest_operands=*/8,
  /*most_operands=*/8,
  /*results=*/1,
  /*optional=*/only_operand(kZeroPoints) | only_operand(kBias) | only_operand(kResidual),
  /*read_when_planning=*/0,
  /*any_layout=*/only_operand(kWeights),
  /*in_place=*/only_operand(kResidual),
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace dynamic_product

namespace integer_depthwise {
enum Operand { kX, kWeights, kZeroPoints, kScales, kBias };
struct Attributes {
  int strides[2] = {};
  int dilations[2] = {};
  Padding padding = {};
  int pads[4] = {};
  uint8_t zero_point = {};
  uint8_t output[3] = {};

  void read(AttributeReader& reader) {
    reader.integers(strides, 1, 4194304);
    reader.integers(dilations, 1, 4194304);
    padding = reader.choice<Padding>(kPaddingCount);
    reader.integers(pads, 0, 4194304);
    zero_point = reader.integer(0, 255);
    reader.integers(output, 0, 255);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/132,
  /*version=*/1,
  /*fewest_operands=*/5,
  /*most_operands=*/5,
  /*results=*/1,
  /*optional=*/only_operand(kZeroPoints),
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace integer_depthwise

namespace integer_add {
enum Operand { kA, kB };
struct Attributes {
  uint8_t zero_points[2] = {};
  double a_scale = {};
  double b_scale = {};
  uint8_t output[3] = {};

  void read(AttributeReader& reader) {
    reader.integers(zero_points, 0, 255);
    a_scale = reader.real(-16384, 16384);
    b_scale = reader.real(-16384, 16384);
    reader.integers(output, 0, 255);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/140,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kA) | only_operand(kB),
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace integer_add

namespace integer_multiply {
enum Operand { kA, kB };
struct Attributes {
  uint8_t zero_points[2] = {};
  double scale = {};
  uint8_t output[3] = {};

  void read(AttributeReader& reader) {
    reader.integers(zero_points, 0, 255);
    scale = reader.real(-16384, 16384);
    reader.integers(output, 0, 255);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/141,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kA) | only_operand(kB),
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace integer_multiply

namespace look_up {
enum Operand { kX, kTable };
constexpr OpSignature kSignature = {
  /*opcode=*/142,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/nullptr,
};
}  // namespace look_up

namespace integer_average_pool {
enum Operand { kX };
struct Attributes {
  int size[2] = {};
  int strides[2] = {};
  int dilations[2] = {};
  Padding padding = {};
  int pads[4] = {};
  bool count_padding = {};
  uint8_t zero_point = {};
  double scale = {};
  uint8_t output[3] = {};

  void read(AttributeReader& reader) {
    reader.integers(size, 1, 4194304);
    reader.integers(strides, 1, 4194304);
    reader.integers(dilations, 1, 4194304);
    padding = reader.choice<Padding>(kPaddingCount);
    reader.integers(pads, 0, 4194304);
    count_padding = reader.flag();
    zero_point = reader.integer(0, 255);
    scale = reader.real(-16384, 16384);
    reader.integers(output, 0, 255);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/143,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace integer_average_pool

namespace integer_mean {
enum Operand { kX };
struct Attributes {
  int first = {};
  int end = {};
  uint8_t zero_point = {};
  double scale = {};
  uint8_t output[3] = {};

  void read(AttributeReader& reader) {
    first = reader.integer(0, INT32_MAX);
    end = reader.integer(0, INT32_MAX);
    zero_point = reader.integer(0, 255);
    scale = reader.real(-16384, 16384);
    reader.integers(output, 0, 255);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/144,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace integer_mean

namespace compressed_product {
enum Operand { kX, kWeights, kScales, kZeroPoints, kBias, kResidual };
struct Attributes {
  int block = {};
  ActivationKind activation = {};
  double alpha = {};
  double beta = {};

  void read(AttributeReader& reader) {
    block = reader.integer(0, INT32_MAX);
    activation = reader.choice<ActivationKind>(kActivationKindCount);
    alpha = reader.real();
    beta = reader.real();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/150,
  /*version=*/1,
  /*fewest_operands=*/6,
  /*most_operands=*/6,
  /*results=*/1,
  /*optional=*/only_operand(kScales) | only_operand(kZeroPoints) | only_operand(kBias) | only_operand(kResidual),
  /*read_when_planning=*/0,
  /*any_layout=*/only_operand(kWeights) | only_operand(kScales) | only_operand(kZeroPoints),
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace compressed_product

namespace block_product {
enum Operand { kX, kWeights, kScales, kZeroPoints, kBias, kResidual, kXScales };
struct Attributes {
  int block = {};
  ActivationKind activation = {};
  double alpha = {};
  double beta = {};

  void read(AttributeReader& reader) {
    block = reader.integer(0, INT32_MAX);
    activation = reader.choice<ActivationKind>(kActivationKindCount);
    alpha = reader.real();
    beta = reader.real();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/151,
  /*version=*/1,
  /*fewest_operands=*/7,
  /*most_operands=*/7,
  /*results=*/1,
  /*optional=*/only_operand(kZeroPoints) | only_operand(kBias) | only_operand(kResidual),
  /*read_when_planning=*/0,
  /*any_layout=*/only_operand(kWeights) | only_operand(kScales) | only_operand(kZeroPoints),
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace block_product

namespace compressed_gather {
enum Operand { kIndices, kWeights, kScales, kZeroPoints };
struct Attributes {
  int block = {};

  void read(AttributeReader& reader) {
    block = reader.integer(0, INT32_MAX);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/152,
  /*version=*/1,
  /*fewest_operands=*/4,
  /*most_operands=*/4,
  /*results=*/1,
  /*optional=*/only_operand(kScales) | only_operand(kZeroPoints),
  /*read_when_planning=*/0,
  /*any_layout=*/only_operand(kWeights) | only_operand(kScales) | only_operand(kZeroPoints),
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace compressed_gather

namespace rounded_product {
enum Operand { kX, kWeights, kScales, kZeroPoints, kBias, kResidual, kGain, kOffset };
struct Attributes {
  int block = {};
  double epsilon = {};
  bool center = {};
  bool gated = {};
  ActivationKind activation = {};
  double alpha = {};
  double beta = {};

  void read(AttributeReader& reader) {
    block = reader.integer(0, INT32_MAX);
    epsilon = reader.real();
    center = reader.flag();
    gated = reader.flag();
    activation = reader.choice<ActivationKind>(kActivationKindCount);
    alpha = reader.real();
    beta = reader.real();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/153,
  /*version=*/1,
  /*fewest_operands=*/8,
  /*most_operands=*/8,
  /*results=*/1,
  /*optional=*/only_operand(kZeroPoints) | only_operand(kBias) | only_operand(kResidual) | only_operand(kGain) | only_operand(kOffset),
  /*read_when_planning=*/0,
  /*any_layout=*/only_operand(kWeights) | only_operand(kScales) | only_operand(kZeroPoints),
  /*in_place=*/only_operand(kResidual),
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace rounded_product

namespace fused_elementwise {
enum Operand { kOperands };
struct Attributes {
  Span<int32_t> reads = {};
  Span<int32_t> steps = {};
  Span<int32_t> results = {};

  void read(AttributeReader& reader) {
    reads = reader.list(INT32_MIN, INT32_MAX);
    steps = reader.list(INT32_MIN, INT32_MAX);
    results = reader.list(INT32_MIN, INT32_MAX);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/160,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/kAnyNumber,
  /*results=*/kAnyNumber,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/operands_from(kOperands),
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace fused_elementwise

namespace weights_gradient {
enum Operand { kX, kGradient };
struct Attributes {
  int size[2] = {};
  int strides[2] = {};
  int dilations[2] = {};
  Padding padding = {};
  int pads[4] = {};
  int groups = {};

  void read(AttributeReader& reader) {
    reader.integers(size, 1, 4194304);
    reader.integers(strides, 1, 4194304);
    reader.integers(dilations, 1, 4194304);
    padding = reader.choice<Padding>(kPaddingCount);
    reader.integers(pads, 0, 4194304);
    groups = reader.integer(1, INT32_MAX);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/161,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace weights_gradient

namespace max_pool_gradient {
enum Operand { kX, kGradient };
struct Attributes {
  int size[2] = {};
  int strides[2] = {};
  int dilations[2] = {};
  Padding padding = {};
  int pads[4] = {};

  void read(AttributeReader& reader) {
    reader.integers(size, 1, 4194304);
    reader.integers(strides, 1, 4194304);
    reader.integers(dilations, 1, 4194304);
    padding = reader.choice<Padding>(kPaddingCount);
    reader.integers(pads, 0, 4194304);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/162,
  /*version=*/1,
  /*fewest_operands=*/2,
  /*most_operands=*/2,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/only_operand(kX),
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace max_pool_gradient

namespace cached_attention {
enum Operand { kPastKeys, kPastValues, kQueries, kKeys, kValues, kCosines, kSines, kMask, kStarts, kLength };
struct Attributes {
  double scale = {};
  double cap = {};
  bool causal = {};
  int window = {};
  bool interleaved = {};

  void read(AttributeReader& reader) {
    scale = reader.real();
    cap = reader.real(0, INT32_MAX);
    causal = reader.flag();
    window = reader.integer(0, INT32_MAX);
    interleaved = reader.flag();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/170,
  /*version=*/1,
  /*fewest_operands=*/10,
  /*most_operands=*/10,
  /*results=*/kAnyNumber,
  /*optional=*/only_operand(kCosines) | only_operand(kSines) | only_operand(kMask) | only_operand(kStarts) | only_operand(kLength),
  /*read_when_planning=*/only_operand(kLength),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace cached_attention

namespace cache_length {
enum Operand { kPast };
constexpr OpSignature kSignature = {
  /*opcode=*/171,
  /*version=*/1,
  /*fewest_operands=*/1,
  /*most_operands=*/1,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/nullptr,
};
}  // namespace cache_length

namespace tiled_attention {
enum Operand { kQueries, kKeys, kValues };
struct Attributes {
  int length = {};
  double scale = {};

  void read(AttributeReader& reader) {
    length = reader.integer(1, INT32_MAX);
    scale = reader.real();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/172,
  /*version=*/1,
  /*fewest_operands=*/3,
  /*most_operands=*/3,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace tiled_attention

namespace rounded_attention {
enum Operand { kQueries, kKeys, kValues };
struct Attributes {
  double scale = {};

  void read(AttributeReader& reader) {
    scale = reader.real();
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/175,
  /*version=*/1,
  /*fewest_operands=*/3,
  /*most_operands=*/3,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/0,
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace rounded_attention

namespace resize_pixels {
enum Operand { kX, kSize, kStart, kExtent, kFill };
struct Attributes {
  PixelFilter filter = {};

  void read(AttributeReader& reader) {
    filter = reader.choice<PixelFilter>(kPixelFilterCount);
  }
};
constexpr OpSignature kSignature = {
  /*opcode=*/190,
  /*version=*/1,
  /*fewest_operands=*/5,
  /*most_operands=*/5,
  /*results=*/1,
  /*optional=*/0,
  /*read_when_planning=*/only_operand(kSize) | only_operand(kStart) | only_operand(kExtent),
  /*any_layout=*/0,
  /*in_place=*/0,
  /*read_attributes=*/read_and_drop<Attributes>,
};
}  // namespace resize_pixels

}  // namespace edgeflow::ops
