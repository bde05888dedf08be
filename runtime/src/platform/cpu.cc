#include "platform/cpu.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace edgeflow {
namespace {

#if defined(__x86_64__)
Features detect_features() {
  __builtin_cpu_init();
  Features found = feature::kNone;
  if (__builtin_cpu_supports("sse4.2")) found |= feature::kCrc32;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) found |= feature::kAvx2;
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    found |= feature::kAvx512;
  }
  if (__builtin_cpu_supports("avx512vnni")) found |= feature::kAvx512Vnni;
  return found;
}
#elif defined(__aarch64__) && defined(__APPLE__)
bool system_reports(const char* name) {
  int present = 0;
  size_t size = sizeof(present);
  return sysctlbyname(name, &present, &size, nullptr, 0) == 0 && present;
}

Features detect_features() {
  Features found = feature::kNeon;
  if (system_reports("hw.optional.armv8_crc32")) found |= feature::kCrc32;
  if (system_reports("hw.optional.arm.FEAT_DotProd")) found |= feature::kNeonDot;
  return found;
}
#elif defined(__aarch64__)
Features detect_features() {
  // Linux's HWCAP_CRC32 and HWCAP_ASIMDDP, for which older C libraries have no names.
  constexpr unsigned long kHasCrc32 = 1 << 7;
  constexpr unsigned long kHasDot = 1 << 20;
  const unsigned long capabilities = getauxval(AT_HWCAP);
  Features found = feature::kNeon;
  if (capabilities & kHasCrc32) found |= feature::kCrc32;
  if (capabilities & kHasDot) found |= feature::kNeonDot;
  return found;
}
#else
constexpr Features detect_features() { return feature::kNone; }
#endif

#if defined(__x86_64__)
constexpr uintptr_t kStandardMode = 0x1F80;
constexpr uintptr_t kStatusBits = 0x3F;
uintptr_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uintptr_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#else
constexpr uintptr_t kStandardMode = 0;
constexpr uintptr_t kStatusBits = 0;
#if defined(__aarch64__)
uintptr_t float_mode() {
  uintptr_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uintptr_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#elif defined(__ARM_FP)
uintptr_t float_mode() {
  uintptr_t mode = 0;
  asm volatile("vmrs %0, fpscr" : "=r"(mode));
  return mode;
}
void set_float_mode(uintptr_t mode) { asm volatile("vmsr fpscr, %0" : : "r"(mode)); }
#else
// WebAssembly and software floats have one mode.
uintptr_t float_mode() { return kStandardMode; }
void set_float_mode(uintptr_t /*mode*/) {}
#endif
#endif

bool is_standard(uintptr_t mode) { return (mode & ~kStatusBits) == kStandardMode; }

}  // namespace

Features cpu_features() {
  static const Features features = detect_features();
  return features;
}

StandardFloatMode::StandardFloatMode() : saved_(float_mode()) {
  if (!is_standard(saved_)) set_float_mode(kStandardMode);
}

StandardFloatMode::~StandardFloatMode() {
  if (!is_standard(saved_)) set_float_mode(saved_);
}

}  // namespace edgeflow
