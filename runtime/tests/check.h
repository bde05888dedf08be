// All that the C++ tests need of a framework. pytest builds and starts them.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

// What follows the condition is a printf format and its arguments.
#define CHECK(condition, ...)                                                    \
  do {                                                                           \
    if (condition) break;                                                        \
    std::fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
    std::fprintf(stderr, "" __VA_ARGS__);                                        \
    std::abort();                                                                \
  } while (false)

// One NaN is as good as another.
inline bool same_bits(float a, float b) {
  uint32_t bits[2];
  std::memcpy(&bits[0], &a, sizeof(a));
  std::memcpy(&bits[1], &b, sizeof(b));
  return bits[0] == bits[1] || (a != a && b != b);
}

// Seeded, and the same on every platform.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint32_t bits() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<uint32_t>(state_ >> 32);
  }
  size_t below(size_t end) { return static_cast<size_t>(uint64_t{bits()} * end >> 32); }
  // From -1 to 1.
  float real() { return static_cast<float>(static_cast<int32_t>(bits())) * 0x1p-31F; }

 private:
  uint64_t state_;
};
