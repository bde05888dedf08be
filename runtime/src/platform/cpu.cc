#include "platform/cpu.h"

#include <cstring>

#include "platform/platform.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif defined(EF_WITH_NEON) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(EF_WITH_NEON)
#include <sys/auxv.h>
#endif

namespace edgeflow {
namespace {

Isa best_isa() {
#if defined(__x86_64__) && !defined(EF_PORTABLE_ONLY)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::kPortable;
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (!wide) return Isa::kAvx2;
  return __builtin_cpu_supports("avx512vnni") ? Isa::kAvx512Vnni : Isa::kAvx512;
#elif defined(EF_WITH_NEON)
  return Isa::kNeon;
#elif defined(EF_WITH_WASM)
  return Isa::kWasm;
#else
  return Isa::kPortable;
#endif
}

#if defined(EF_WITH_NEON)
bool system_reports_dot() {
#if defined(__APPLE__)
  int present = 0;
  size_t size = sizeof(present);
  return sysctlbyname("hw.optional.arm.FEAT_DotProd", &present, &size, nullptr, 0) == 0 && present;
#else
  constexpr unsigned long kAsimdDp = 1 << 20;  // older C libraries have no name for it
  return getauxval(AT_HWCAP) & kAsimdDp;
#endif
}
#endif

Isa capped_isa() {
  const Isa best = best_isa();
  const char* cap = platform::environment("EDGEFLOW_ISA");
  if (!cap) return best;
  if (std::strcmp(cap, "portable") == 0) return Isa::kPortable;
#if defined(__x86_64__)
  if (std::strcmp(cap, "avx2") == 0 && best > Isa::kAvx2) return Isa::kAvx2;
  if (std::strcmp(cap, "avx512bw") == 0 && best > Isa::kAvx512) return Isa::kAvx512;
#endif
  return best;
}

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

Isa active_isa() {
  static const Isa isa = capped_isa();
  return isa;
}

const char* name_of(Isa isa) {
  // As a cap, "avx512" allows all of AVX-512, so it names the set with VNNI.
  static constexpr char kNames[][9] = {"portable", "avx2", "avx512bw", "avx512", "neon", "wasm"};
  return kNames[static_cast<int>(isa)];
}

#if defined(EF_WITH_NEON)
bool has_integer_dot() {
  static const bool has_it = system_reports_dot();
  return has_it;
}
#endif

StandardFloatMode::StandardFloatMode() : saved_(float_mode()) {
  if (!is_standard(saved_)) set_float_mode(kStandardMode);
}

StandardFloatMode::~StandardFloatMode() {
  if (!is_standard(saved_)) set_float_mode(saved_);
}

}  // namespace edgeflow
