// What the processor can do, and its floating-point mode.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/index.h"

namespace edgeflow {

// What a processor has beyond the base of its architecture, as a set of bits.
using Features = uint32_t;

#if defined(__x86_64__)
#define EF_FEATURES_OF_TARGET "platform/features_x86.inc"
#elif defined(__aarch64__)
#define EF_FEATURES_OF_TARGET "platform/features_arm64.inc"
#elif defined(__arm__) && defined(__linux__)
#define EF_FEATURES_OF_TARGET "platform/features_arm32.inc"
#endif

namespace feature {

enum Bit : uint8_t {
#define EF_FEATURE(name, present) name##Bit,
#include "platform/features_arm32.inc"
#include "platform/features_arm64.inc"
#include "platform/features_x86.inc"
#undef EF_FEATURE
};

constexpr Features kNone = 0;
#define EF_FEATURE(name, present) constexpr Features name = Features{1} << name##Bit;
#include "platform/features_arm32.inc"
#include "platform/features_arm64.inc"
#include "platform/features_x86.inc"
#undef EF_FEATURE

// All that a processor of the architecture being built for might have.
constexpr Features kOfThisArchitecture =
#if defined(EF_FEATURES_OF_TARGET)
#define EF_FEATURE(name, present) (name) |  // NOLINT(bugprone-macro-parentheses)
#include EF_FEATURES_OF_TARGET
#undef EF_FEATURE
#endif
    kNone;

}  // namespace feature

constexpr bool includes(Features features, Features wanted) {
  return (features & wanted) == wanted;
}

// Of the processor that this is running on.
Features cpu_features();

// The size of a core's second-level cache, within the range that blocks are worth fitting to. It is
// the usual one where the system does not say. It changes no result.
constexpr Index kUsualCacheBytes = Index{512} * 1024;
Index cache_bytes();

// Whether the core runs an AVX-512 instruction as two halves, as a Zen 4 does. It changes no
// result.
bool halves_wide_vectors();

// CRC-32C, with the processor's instruction if `features` has it.
uint32_t crc32c(const void* data, size_t size, Features features = cpu_features());

// The CRC-32C of some bytes and then these, from `crc`, which is that of the first ones.
uint32_t extend_crc32c(uint32_t crc, const void* data, size_t size,
                       Features features = cpu_features());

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
