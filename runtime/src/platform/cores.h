// The cores of a processor that has several kinds, as most phones do. None of this changes a
// result.
#pragma once

#include <cstdint>

#include "platform/platform.h"

namespace edgeflow {

// The cores that issue instructions in order and load slowly have loops of their own.
enum class CoreKind : uint8_t { kOther, kCortexA53, kCortexA55 };

// From the value of Arm's identification register, MIDR_EL1.
CoreKind core_kind_of(uint64_t identification);

// The core that this thread was on a short while ago. The system may move a thread at any time, so
// this may choose only among loops that every core can run.
CoreKind recent_core_kind();

// How many of the numbered cores are not little ones. `folder` is as /sys/devices/system/cpu. All
// count where it does not give the speed of each.
int count_big_cores(const char* folder, const int* cores, int count);

#if defined(__aarch64__) || (defined(__arm__) && defined(__linux__))
// The usable cores without the little ones, which would keep the others waiting at each op's end.
int default_threads();
#else
inline int default_threads() { return platform::usable_cores(); }
#endif

}  // namespace edgeflow
