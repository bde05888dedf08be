#include "platform/cores.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>

#if defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__linux__)
#include <sched.h>
#include <sys/auxv.h>
#endif

namespace edgeflow {
namespace {

[[maybe_unused]] constexpr char kSystemFolder[] = "/sys/devices/system/cpu";

// The number in one of a core's files, decimal or hexadecimal; 0 if there is none.
int64_t read_number(const char* folder, int core, const char* name) {
  char path[4096];
  std::snprintf(path, sizeof(path), "%s/cpu%d/%s", folder, core, name);
  std::FILE* file = std::fopen(path, "re");
  if (!file) return 0;
  char text[32];
  const int64_t number = std::fgets(text, sizeof(text), file) ? std::strtoll(text, nullptr, 0) : 0;
  std::fclose(file);
  return number;
}

// The slowest cores are little ones if they have less than this share of the fastest's figure.
struct Measure {
  const char* file;
  double little_share;
};
// Capacity is Linux's estimate of a core's speed. Older kernels give only the clock's frequency,
// which understates the gap, since a little core also does less in each cycle.
constexpr Measure kMeasures[] = {{"cpu_capacity", 0.67}, {"cpufreq/cpuinfo_max_freq", 0.85}};

}  // namespace

int count_big_cores(const char* folder, const int* cores, int count) {
  for (const Measure& measure : kMeasures) {
    int64_t fastest = 0;
    int64_t slowest = INT64_MAX;
    int slowest_cores = 0;
    for (int i = 0; i < count && slowest > 0; ++i) {
      const int64_t speed = read_number(folder, cores[i], measure.file);
      if (speed > fastest) fastest = speed;
      if (speed < slowest) {
        slowest = speed;
        slowest_cores = 0;
      }
      if (speed == slowest) ++slowest_cores;
    }
    if (slowest <= 0) continue;
    const bool has_little_cores =
        static_cast<double>(slowest) < measure.little_share * static_cast<double>(fastest);
    return has_little_cores ? count - slowest_cores : count;
  }
  return count;
}

CoreKind core_kind_of(uint64_t identification) {
  const uint64_t designer = identification >> 24 & 0xFF;
  const uint64_t part = identification >> 4 & 0xFFF;
  constexpr uint64_t kArm = 0x41;
  constexpr uint64_t kQualcomm = 0x51;
  if (designer == kArm && part == 0xD03) return CoreKind::kCortexA53;
  if (designer == kArm && part == 0xD05) return CoreKind::kCortexA55;
  // Qualcomm numbers its "Kryo Silver" copies of the two itself.
  if (designer == kQualcomm && part == 0x801) return CoreKind::kCortexA53;
  if (designer == kQualcomm && (part == 0x803 || part == 0x805)) return CoreKind::kCortexA55;
  return CoreKind::kOther;
}

#if defined(__aarch64__) && defined(__linux__)

namespace {

uint64_t identify(int core) {
  // With this bit, the kernel lets a program read the register of the core that it is on.
  constexpr int kCpuIdBit = 11;
  if (!(getauxval(AT_HWCAP) >> kCpuIdBit & 1)) {
    return read_number(kSystemFolder, core, "regs/identification/midr_el1");
  }
  uint64_t identification = 0;
  asm volatile("mrs %0, midr_el1" : "=r"(identification));
  return identification;
}

// Identifying a core takes microseconds, so each is identified once.
CoreKind present_core_kind() {
  constexpr int kMostCores = 1024;
  constexpr auto kKnown = uint8_t{0x80};
  static std::atomic<uint8_t> kinds[kMostCores] = {};
  const int core = sched_getcpu();
  if (core < 0 || core >= kMostCores) return CoreKind::kOther;
  if (const uint8_t entry = kinds[core].load(std::memory_order_relaxed)) {
    return static_cast<CoreKind>(entry - kKnown);
  }
  const CoreKind kind = core_kind_of(identify(core));
  // A thread that has just moved may have read another core's register.
  if (sched_getcpu() == core) {
    kinds[core].store(kKnown + static_cast<uint8_t>(kind), std::memory_order_relaxed);
  }
  return kind;
}

}  // namespace

CoreKind recent_core_kind() {
  // Asking which core this is can take a system call, which is as long as a small tile takes.
  constexpr unsigned kUsesOfAnAnswer = 256;
  thread_local struct {
    unsigned uses;
    CoreKind kind;
  } recent = {};
  if (recent.uses++ % kUsesOfAnAnswer == 0) recent.kind = present_core_kind();
  return recent.kind;
}

#else

CoreKind recent_core_kind() { return CoreKind::kOther; }

#endif

#if (defined(__aarch64__) || defined(__arm__)) && defined(__linux__)
int default_threads() {
  const int usable = platform::usable_cores();
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return usable;
  int cores[CPU_SETSIZE];
  int count = 0;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores[count++] = core;
  }
  return static_cast<int>(lesser(usable, count_big_cores(kSystemFolder, cores, count)));
}
#elif defined(__aarch64__) && defined(__APPLE__)
int default_threads() {
  int big = 0;
  size_t size = sizeof(big);
  const bool known = sysctlbyname("hw.perflevel0.logicalcpu", &big, &size, nullptr, 0) == 0;
  return known && big > 0 ? big : platform::usable_cores();
}
#endif

}  // namespace edgeflow
