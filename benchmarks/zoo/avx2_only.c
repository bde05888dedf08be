// Makes a newer x86 processor look like one with AVX2 alone, to every engine in a race:
//
//   cc -O2 -shared -fPIC benchmarks/zoo/avx2_only.c -o build/avx2_only.so
//   LD_PRELOAD=$PWD/build/avx2_only.so python benchmarks/zoo/race.py ...
//
// Linux turns the instruction CPUID into a signal, and the handler here answers it without the
// newer features. That needs `cpuid_fault` in /proc/cpuinfo. Each answer is slow, so start-up times
// mean nothing in such a race.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static const unsigned char kCpuid[] = {0x0F, 0xA2};
static const unsigned kFeatureLeaf = 7;

static bool allow_cpuid(bool allowed) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, (long)allowed) == 0;
}

static void answer_cpuid(int number, siginfo_t* information, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const void* instruction = (const void*)registers[REG_RIP];
  if (information->si_code != SI_KERNEL || memcmp(instruction, kCpuid, sizeof(kCpuid)) != 0) {
    signal(number, SIG_DFL);  // a real fault, which now happens again
    return;
  }
  const unsigned leaf = (unsigned)registers[REG_RAX];
  const unsigned subleaf = (unsigned)registers[REG_RCX];
  unsigned eax, ebx, ecx, edx;
  allow_cpuid(true);
  __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
  allow_cpuid(false);
  if (leaf == kFeatureLeaf && subleaf == 0) {
    ebx &= ~(bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL);
    ecx &= ~(bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI);
    edx &= ~(bit_AVX512FP16 | bit_AMX_TILE | bit_AMX_INT8 | bit_AMX_BF16);
  } else if (leaf == kFeatureLeaf && subleaf == 1) {
    eax &= ~(bit_AVXVNNI | bit_AVX512BF16);
    edx = 0;  // AVX10, and the later kinds of AVX-VNNI
  }
  registers[REG_RAX] = eax;
  registers[REG_RBX] = ebx;
  registers[REG_RCX] = ecx;
  registers[REG_RDX] = edx;
  registers[REG_RIP] += sizeof(kCpuid);
}

__attribute__((constructor)) static void intercept_cpuid(void) {
  const struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
  if (sigaction(SIGSEGV, &action, NULL) != 0 || !allow_cpuid(false)) {
    perror("cannot intercept CPUID");
    exit(EXIT_FAILURE);
  }
}
