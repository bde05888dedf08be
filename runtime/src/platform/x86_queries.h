// Asks an x86-64 processor what it has. __builtin_cpu_supports would need the compiler's own
// library, which a program for Windows does not link.
#pragma once

#include <cpuid.h>

#include <cstdint>

namespace edgeflow::x86 {

// One answer of the instruction CPUID. Intel's manual gives the meaning of each bit.
struct Leaf {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

constexpr bool has_bit(unsigned bits, int bit) { return bits >> bit & 1; }

// The bit FP256 of a leaf that only AMD defines. A processor without that leaf gives false.
inline bool reports_256_bit_datapath() {
  constexpr unsigned kOptimizationLeaf = 0x8000001A;
  Leaf leaf;
  return __get_cpuid(kOptimizationLeaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx) &&
         has_bit(leaf.eax, 2);
}

// Each question is asked once, since a virtual machine takes microseconds to answer it.
class Processor {
 public:
  Processor() : last_leaf_(__get_cpuid_max(0, nullptr)) {
    leaf1 = ask(1, 0);
    leaf7 = ask(7, 0);
    leaf7_1 = ask(7, 1);
  }

  bool has_avx2() const {
    const bool fma = has_bit(leaf1.ecx, 12);
    const bool f16c = has_bit(leaf1.ecx, 29);
    return has_bit(leaf7.ebx, 5) && fma && f16c && system_saves(0x06);
  }

  bool has_avx512() const {
    const bool foundation = has_bit(leaf7.ebx, 16);
    const bool doublewords = has_bit(leaf7.ebx, 17);
    const bool bytes = has_bit(leaf7.ebx, 30);
    const bool short_vectors = has_bit(leaf7.ebx, 31);
#if defined(__APPLE__)
    const bool is_saved = system_saves(0x06);  // it adds the wider registers at their first use
#else
    const bool is_saved = system_saves(0xE6);
#endif
    return foundation && doublewords && bytes && short_vectors && is_saved;
  }

  Leaf leaf1;
  Leaf leaf7;
  Leaf leaf7_1;

 private:
  Leaf ask(unsigned leaf, unsigned subleaf) const {
    Leaf answer;
    if (leaf <= last_leaf_) {
      __cpuid_count(leaf, subleaf, answer.eax, answer.ebx, answer.ecx, answer.edx);
    }
    return answer;
  }

  // Whether the system keeps these groups of registers when it switches threads.
  bool system_saves(uint32_t groups) const {
    const bool may_ask = has_bit(leaf1.ecx, 27);
    if (!may_ask) return false;
    uint32_t saved = 0;
    asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    return (saved & groups) == groups;
  }

  unsigned last_leaf_;
};

}  // namespace edgeflow::x86
