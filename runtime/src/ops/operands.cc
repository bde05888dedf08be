#include "ops/operands.h"

namespace edgeflow {
namespace {

Index bounded(int64_t value) {
  constexpr int64_t kBound = int64_t{kMaxBytes} + 1;
  return static_cast<Index>(value > kBound ? kBound : value < -kBound ? -kBound : value);
}

}  // namespace

Status require_type(const Tensor& tensor, Type type) {
  EF_REQUIRE(tensor.type == type, "an operand must be {}, not {}", name_of(type),
             name_of(tensor.type));
  return {};
}

Status require_all_float32(const Op& op) {
  for (Index i = 0; i < op.input_count(); ++i) {
    if (op.optional(i)) EF_TRY(require_type(op.input(i), EF_FLOAT32));
  }
  return {};
}

Status require_rank(const Tensor& tensor, int lowest, int highest) {
  EF_REQUIRE(tensor.shape.rank >= lowest && tensor.shape.rank <= highest,
             "an operand of {} has the wrong number of axes", tensor.shape);
  return {};
}

Status require_shape(const char* what, const Tensor& tensor, const Shape& shape) {
  EF_REQUIRE(tensor.shape == shape, "{} must be {}, not {}", what, shape, tensor.shape);
  return {};
}

Status require_scalar(const Tensor& tensor, Type type) {
  EF_TRY(require_type(tensor, type));
  return require_rank(tensor, 0, 0);
}

Status read_sizes(const Tensor& tensor, Index length, Shape& sizes) {
  EF_TRY(require_type(tensor, EF_INT64));
  EF_TRY(require_rank(tensor, 1, 1));
  const Index count = tensor.shape[0];
  EF_REQUIRE(length < 0 ? count <= kMaxRank : count == length, "it cannot take {} sizes", count);
  sizes = {};
  for (Index i = 0; i < count; ++i) sizes.append(bounded(tensor.as<int64_t>()[i]));
  return {};
}

Status read_size(const Tensor& scalar, Index& size) {
  EF_TRY(require_scalar(scalar, EF_INT64));
  size = bounded(*scalar.as<int64_t>());
  return {};
}

Status require_sizes(const Shape& sizes) {
  for (int axis = 0; axis < sizes.rank; ++axis) {
    EF_REQUIRE(sizes[axis] >= 0, "{} is not a size", sizes[axis]);
  }
  return {};
}

Status broadcast_with(Shape& shape, const Shape& other) {
  Shape result = shape.rank >= other.rank ? shape : other;
  const Shape& shorter = shape.rank >= other.rank ? other : shape;
  for (int axis = 0; axis < shorter.rank; ++axis) {
    Index& size = result[result.rank - shorter.rank + axis];
    if (size == 1) size = shorter[axis];
    EF_REQUIRE(shorter[axis] == size || shorter[axis] == 1, "{} and {} do not broadcast", shape,
               other);
  }
  shape = result;
  return {};
}

void broadcast_steps(const Shape& shape, const Shape& target, Index* steps) {
  Index step = 1;
  for (int axis = target.rank - 1, own = shape.rank - 1; axis >= 0; --axis, --own) {
    const Index size = own >= 0 ? shape[own] : 1;
    steps[axis] = size == 1 ? 0 : step;
    step *= size;
  }
}

Status require_attributes(bool valid) {
  return valid ? Status{} : fail(EF_BAD_MODEL, "its attributes are not valid for its operands");
}

Status check_epilogue(const Op& op, Index first, const Shape& result) {
  if (op.optional(first)) EF_TRY(require_shape("the bias", op.input(first), {result.last()}));
  if (op.optional(first + 1)) EF_TRY(require_shape("the residual", op.input(first + 1), result));
  return {};
}

Epilogue epilogue_of(const Op& op, Index first, const Activation& activation) {
  const auto floats = [&](Index i) { return op.optional(i) ? op.input(i).as<float>() : nullptr; };
  return {floats(first), floats(first + 1), activation};
}

}  // namespace edgeflow
