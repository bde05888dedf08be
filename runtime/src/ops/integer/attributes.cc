#include "ops/integer/attributes.h"

#include "ops/operands.h"

namespace edgeflow {

Status read_range(const uint8_t (&tuple)[3], ByteRange& range) {
  const auto [zero_point, low, high] = tuple;
  range = {zero_point, low, high};
  return require_attributes(low <= high);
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
