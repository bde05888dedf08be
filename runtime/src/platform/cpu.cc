#include "platform/cpu.h"

#include <atomic>

#include "platform/platform.h"

#if defined(__x86_64__)
#include <xmmintrin.h>

#include "platform/x86_queries.h"
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace edgeflow {
namespace {

#if defined(__aarch64__) && defined(__APPLE__)
bool system_reports(int /*linux_bit*/, const char* apple_name) {
  int present = 0;
  size_t size = sizeof(present);
  return sysctlbyname(apple_name, &present, &size, nullptr, 0) == 0 && present;
}
#elif defined(__aarch64__)
bool system_reports(int linux_bit, const char* /*apple_name*/) {
  return getauxval(linux_bit < 64 ? AT_HWCAP : AT_HWCAP2) >> linux_bit % 64 & 1;
}
#elif defined(__arm__) && defined(__linux__)
bool system_reports(int linux_bit) { return getauxval(AT_HWCAP) >> linux_bit & 1; }
#endif

Features detect_features() {
  Features found = feature::kNone;
#if defined(__x86_64__)
  const x86::Processor processor;
#endif
#if defined(EF_FEATURES_OF_TARGET)
#define EF_FEATURE(name, present) found |= (present) ? feature::name : feature::kNone;
#include EF_FEATURES_OF_TARGET
#undef EF_FEATURE
#endif
  return found;
}

#if defined(__x86_64__)
constexpr uintptr_t kStandardMode = 0x1F80;
constexpr uintptr_t kStatusBits = 0x3F;
uintptr_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uintptr_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#else
#if defined(__ARM_FEATURE_MVE)
// The field LTPSIZE is 4 outside Helium's loops. With 0, vector instructions would drop lanes.
constexpr uintptr_t kStandardMode = 4 << 16;
#else
constexpr uintptr_t kStandardMode = 0;
#endif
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

// The first answer of `ask`. Threads that race both ask, and get the same one. A plain static would
// need the C++ library's guard, which a C program does not link.
template <typename Answer, auto ask>
Answer remembered() {
  constexpr auto kUnknown = static_cast<Answer>(-1);
  static std::atomic<Answer> known{kUnknown};
  Answer answer = known.load(std::memory_order_relaxed);
  if (answer == kUnknown) {
    answer = ask();
    known.store(answer, std::memory_order_relaxed);
  }
  return answer;
}

}  // namespace

Features cpu_features() { return remembered<Features, detect_features>(); }

Index cache_bytes() {
  const Index reported = remembered<Index, platform::second_level_cache>();
  return reported ? clamped(reported, kUsualCacheBytes / 2, 4 * kUsualCacheBytes)
                  : kUsualCacheBytes;
}

bool halves_wide_vectors() {
#if defined(__x86_64__)
  return remembered<int, x86::reports_256_bit_datapath>();
#else
  return false;
#endif
}

StandardFloatMode::StandardFloatMode() : saved_(float_mode()) {
  if (!is_standard(saved_)) set_float_mode(kStandardMode);
}

StandardFloatMode::~StandardFloatMode() {
  if (!is_standard(saved_)) set_float_mode(saved_);
}

}  // namespace edgeflow
