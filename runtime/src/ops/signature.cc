#include "ops/signature.h"

namespace edgeflow {

int AttributeReader::integer(int lowest, int highest) {
  if (integers_read_ < node_.integers.size) {
    const int value = node_.integers[integers_read_++];
    if (value >= lowest && value <= highest) return value;
  }
  valid_ = false;
  return lowest;
}

Span<int32_t> AttributeReader::list(int lowest, int highest) {
  const int length = integer(0, static_cast<int>(node_.integers.size - integers_read_ - 1));
  const Span<int32_t> elements = {node_.integers.data + integers_read_, length};
  for (int i = 0; i < length; ++i) integer(lowest, highest);
  return elements;
}

double AttributeReader::real() {
  if (floats_read_ < node_.floats.size) return node_.floats[floats_read_++];
  valid_ = false;
  return 0;
}

double AttributeReader::real(double lowest, double highest) {
  const double value = real();
  if (value >= lowest && value <= highest) return value;
  valid_ = false;
  return lowest;
}

bool AttributeReader::read_exactly_all() const {
  return valid_ && integers_read_ == node_.integers.size && floats_read_ == node_.floats.size;
}

}  // namespace edgeflow
