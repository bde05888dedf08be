// Prints what the runtime makes of a processor, for tests/devices/test_arm_cores.py.
//
//   cores_test                  the kind of this core, and whether it has i8mm
//   cores_test FOLDER CORE...   how many of these cores are big, by a folder like Linux's
#include "platform/cores.h"

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "platform/cpu.h"

int main(int count, char** arguments) {
  if (count == 1) {
    const char* kinds[] = {"other", "A53", "A55"};
    const bool has_i8mm = edgeflow::cpu_features() & edgeflow::feature::kNeonI8mm;
    const auto kind = static_cast<int>(edgeflow::recent_core_kind());
    std::printf("%s%s\n", kinds[kind], has_i8mm ? " with i8mm" : "");
    return 0;
  }
  std::vector<int> cores;
  for (int i = 2; i < count; ++i) {
    cores.push_back(static_cast<int>(std::strtol(arguments[i], nullptr, 10)));
  }
  std::printf("%d\n", edgeflow::count_big_cores(arguments[1], cores.data(), count - 2));
}
