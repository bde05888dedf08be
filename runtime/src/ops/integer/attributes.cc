#include "ops/integer/attributes.h"

#include "ops/operands.h"

namespace edgeflow {

uint8_t read_byte(Attributes& attributes) {
  return static_cast<uint8_t>(attributes.integer(0, 255));
}

ByteRange read_range(Attributes& attributes) {
  attributes.integer(3, 3);
  const uint8_t zero_point = read_byte(attributes);
  const uint8_t low = read_byte(attributes);
  return {zero_point, low, static_cast<uint8_t>(attributes.integer(low, 255))};
}

Status read_scale(Attributes& attributes, float& scale) {
  const double value = attributes.real();
  EF_REQUIRE(value >= -kLargestScale && value <= kLargestScale, "a scale is out of range");
  scale = static_cast<float>(value);
  return {};
}

Status require_constant(const char* what, const Tensor& tensor, Type type, Index count) {
  EF_REQUIRE(tensor.is_constant, "{} must be constant", what);
  EF_TRY(require_type(tensor, type));
  return require_shape(what, tensor, {count});
}

Status require_below(const char* what, const Tensor& tensor, Index count, float limit) {
  EF_TRY(require_constant(what, tensor, EF_FLOAT32, count));
  bool fits = true;
  for (Index i = 0; i < count; ++i) fits &= __builtin_fabsf(tensor.as<float>()[i]) < limit;
  EF_REQUIRE(fits, "{} must be smaller in size than {}", what, static_cast<Index>(limit));
  return {};
}

}  // namespace edgeflow
