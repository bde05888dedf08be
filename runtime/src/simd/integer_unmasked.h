// Parts of vectors, for the instruction sets that cannot mask single bytes. See integer.h.
#pragma once

namespace edgeflow::EF_ISA {

// Whether a part of a vector is loaded and stored as fast as a whole one.
constexpr bool kMasksBytes = false;

// Reads from 1 to kBytes bytes. The others are 0.
EF_INLINE I load_first_bytes(const void* from, Index count) {
  if (count == kBytes) return load_bytes(from);
  char bytes[kBytes] = {};
  std::memcpy(bytes, from, count);
  return load_bytes(bytes);
}

// load_unsigned of the first `count` lanes, at least one. The others are 0.
EF_INLINE I load_first_unsigned(const uint8_t* from, Index count) {
  if (kWidth == 1 || count == kWidth) return load_unsigned(from);
  uint8_t bytes[kWidth] = {};
  std::memcpy(bytes, from, count);
  return load_unsigned(bytes);
}

// Stores the first `count` bytes of kCount quarters of x, from quarter kFirst on.
template <int kFirst, int kCount>
EF_INLINE void store_quarters(uint8_t* to, I x, Index count) {
  if (__builtin_expect(count == kCount * kWidth, 1)) {
    std::memcpy(to, reinterpret_cast<const char*>(&x) + kFirst * kWidth, kCount * kWidth);
    return;
  }
  // A copy, so that x itself can stay in a register.
  uint8_t bytes[kBytes];
  store_bytes(bytes, x);
  std::memcpy(to, bytes + kFirst * kWidth, count);
}

}  // namespace edgeflow::EF_ISA
