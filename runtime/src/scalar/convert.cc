#include "scalar/convert.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace edgeflow {
namespace {

struct Half {
  uint16_t bits;
};
// Any byte but 0 is true.
struct Flag {
  uint8_t byte;
};

float to_float(Half half) {
  const uint32_t size = half.bits & 0x7FFFU;
  uint32_t bits = (size << 13) + (size >= 0x7C00 ? 224U << 23 : 112U << 23);
  float value = static_cast<float>(size) * 0x1p-24F;
  if (size >= 0x400) std::memcpy(&value, &bits, sizeof(value));
  std::memcpy(&bits, &value, sizeof(bits));
  bits |= (half.bits & 0x8000U) << 16;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

Half to_half(double value) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  const auto sign = static_cast<uint16_t>((bits >> 48) & 0x8000);
  const double size = std::fabs(value);
  uint64_t result = size != size ? 0x7E00 : 0x7C00;
  if (size < 0x1p-14) {
    result = static_cast<uint64_t>(std::rint(size * 0x1p24));
  } else if (size < 65520) {
    bits = (bits << 1 >> 1) - (uint64_t{1023 - 15} << 52);
    result = (bits + (uint64_t{1} << 41) - 1 + ((bits >> 42) & 1)) >> 42;
  }
  return {static_cast<uint16_t>(sign | result)};
}

template <typename To, typename From>
To converted(From x) {
  if constexpr (std::is_same_v<From, Half>) {
    return converted<To>(to_float(x));
  } else if constexpr (std::is_same_v<From, Flag>) {
    return converted<To>(static_cast<uint8_t>(x.byte != 0));
  } else if constexpr (std::is_same_v<To, Half>) {
    return to_half(static_cast<double>(x));
  } else if constexpr (std::is_same_v<To, Flag>) {
    return {static_cast<uint8_t>(x != 0)};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    return x == x ? static_cast<To>(x) : 0;
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse)
  }
}

template <typename To, typename From>
void convert_each(const void* from, void* to, Index count) {
  for (Index i = 0; i < count; ++i) {
    static_cast<To*>(to)[i] = converted<To>(static_cast<const From*>(from)[i]);
  }
}

template <typename Visit>
void with_type(Type type, const Visit& visit) {
  switch (type) {
    case EF_FLOAT16:
      return visit(Half{});
    case EF_INT8:
      return visit(int8_t{});
    case EF_INT16:
      return visit(int16_t{});
    case EF_INT32:
      return visit(int32_t{});
    case EF_UINT8:
      return visit(uint8_t{});
    case EF_UINT16:
      return visit(uint16_t{});
    case EF_UINT32:
      return visit(uint32_t{});
    case EF_BOOL:
      return visit(Flag{});
    default:
      return with_wide_type(type, visit);
  }
}

// One of the two types is wide, and holds every value of the other or is the source.
void convert_directly(const void* from, Type from_type, void* to, Type to_type, Index count) {
  if (from_type == wide_type(from_type)) {
    with_wide_type(from_type, [&](auto source) {
      with_type(to_type, [&](auto target) {
        convert_each<decltype(target), decltype(source)>(from, to, count);
      });
    });
    return;
  }
  with_type(from_type, [&](auto source) {
    if (to_type == EF_FLOAT32) return convert_each<float, decltype(source)>(from, to, count);
    convert_each<int64_t, decltype(source)>(from, to, count);
  });
}

}  // namespace

void convert(const void* from, Type from_type, Index step, void* to, Type to_type, Index count) {
  const auto* source = static_cast<const char*>(from);
  auto* target = static_cast<char*>(to);
  const Index size = size_of(to_type);
  const Type wide = wide_type(from_type);
  if (step == 0 && count > 0) {
    convert(from, from_type, 1, to, to_type, 1);
    for (Index done = 1; done < count; done *= 2) {
      copy_bytes(target + done * size, target, lesser(done, count - done) * size);
    }
  } else if (from_type == to_type) {
    copy_bytes(to, from, count * size);
  } else if (from_type == wide || to_type == wide || to_type == EF_FLOAT32) {
    convert_directly(from, from_type, to, to_type, count);
  } else {
    constexpr Index kBlock = 128;
    alignas(8) char block[kBlock * 8];
    for (Index at = 0; at < count; at += kBlock) {
      const Index part = lesser(count - at, kBlock);
      convert_directly(source + at * size_of(from_type), from_type, block, wide, part);
      convert_directly(block, wide, target + at * size, to_type, part);
    }
  }
}

}  // namespace edgeflow
