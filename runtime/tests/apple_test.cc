// Prints what the code for Apple's systems makes of a processor, for tests/devices/test_apple.py.
// It runs on Linux, where the environment's variables stand in for sysctl's entries.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "fake_apple/sys/sysctl.h"
#include "platform/cores.h"
#include "platform/cpu.h"

// NOLINTNEXTLINE(readability-non-const-parameter): Apple's signature
int sysctlbyname(const char* name, void* value, size_t* size, void* /*new_value*/,
                 size_t /*new_size*/) {
  const char* entry = std::getenv(name);
  if (!entry || *size != sizeof(int32_t)) return -1;
  const auto number = static_cast<int32_t>(std::strtol(entry, nullptr, 10));
  std::memcpy(value, &number, sizeof(number));
  return 0;
}

namespace edgeflow::platform {
int usable_cores() { return static_cast<int>(std::strtol(std::getenv("hw.ncpu"), nullptr, 10)); }
Index second_level_cache() { return 0; }
}  // namespace edgeflow::platform

int main() {
  namespace feature = edgeflow::feature;
  const edgeflow::Features found = edgeflow::cpu_features();
  std::printf("%d threads%s%s%s\n", edgeflow::default_threads(),
              found & feature::kArmCrc32 ? ", crc32" : "", found & feature::kNeonDot ? ", dot" : "",
              found & feature::kNeonI8mm ? ", i8mm" : "");
}
