// What the processor can do, and its floating-point mode.
#pragma once

#include <cstddef>
#include <cstdint>

namespace edgeflow {

// What a processor has beyond the base of its architecture, as a set of bits.
using Features = uint32_t;

namespace feature {

constexpr Features kNone = 0;
constexpr Features kCrc32 = 1 << 0;

// x86-64 has the bits from 1 to 15.
constexpr Features kAvx2 = 1 << 1;    // with FMA and F16C
constexpr Features kAvx512 = 1 << 2;  // F, BW, DQ and VL
constexpr Features kAvx512Vnni = 1 << 3;

// Arm has the bits from 16 on.
constexpr Features kNeon = 1 << 16;
constexpr Features kNeonDot = 1 << 17;  // sdot

#if defined(__x86_64__)
constexpr Features kOfThisArchitecture = 0xFFFF;
#elif defined(__aarch64__)
constexpr Features kOfThisArchitecture = 0xFFFF0000 | kCrc32;
#else
constexpr Features kOfThisArchitecture = kNone;
#endif

}  // namespace feature

constexpr bool includes(Features features, Features wanted) {
  return (features & wanted) == wanted;
}

// Of the processor that this is running on.
Features cpu_features();

// CRC-32C, with the processor's instruction if `features` has it.
uint32_t crc32c(const void* data, size_t size, Features features = cpu_features());

// While it lives, this thread rounds to nearest, keeps denormals and does not trap.
class StandardFloatMode {
 public:
  StandardFloatMode();
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode();

 private:
  uintptr_t saved_;
};

}  // namespace edgeflow
