// Asks an x86-64 processor what it has. __builtin_cpu_supports would need the compiler's own
// library, which a program for Windows does not link.
#pragma once

#include <cpuid.h>

#include <cstdint>

namespace edgeflow::x86 {

enum Register : uint8_t { kEax, kEbx, kEcx, kEdx };

// A bit of what the instruction CPUID answers, as Intel's manual numbers them.
inline bool reports(unsigned leaf, unsigned subleaf, Register where, int bit) {
  unsigned answer[4] = {};
  __get_cpuid_count(leaf, subleaf, &answer[kEax], &answer[kEbx], &answer[kEcx], &answer[kEdx]);
  return answer[where] >> bit & 1;
}

// Whether the system keeps these groups of registers when it switches threads.
inline bool system_saves(uint32_t groups) {
  const bool may_ask = reports(1, 0, kEcx, 27);
  if (!may_ask) return false;
  uint32_t saved = 0;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return (saved & groups) == groups;
}

inline bool has_avx2() {
  const bool fma = reports(1, 0, kEcx, 12);
  const bool f16c = reports(1, 0, kEcx, 29);
  return reports(7, 0, kEbx, 5) && fma && f16c && system_saves(0x06);
}

inline bool has_avx512() {
  const bool foundation = reports(7, 0, kEbx, 16);
  const bool doublewords = reports(7, 0, kEbx, 17);
  const bool bytes = reports(7, 0, kEbx, 30);
  const bool short_vectors = reports(7, 0, kEbx, 31);
#if defined(__APPLE__)
  const bool is_saved = system_saves(0x06);  // it adds the wider registers at their first use
#else
  const bool is_saved = system_saves(0xE6);
#endif
  return foundation && doublewords && bytes && short_vectors && is_saved;
}

}  // namespace edgeflow::x86
