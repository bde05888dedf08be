// All that the runtime asks of an operating system. posix.cc provides it where there is one.
#pragma once

#include "base/index.h"
#include "base/status.h"

namespace edgeflow::platform {

// Aligned to kCacheLine, or null.
void* allocate(Index bytes);
void release(void* block, Index bytes);

struct Mapping {
  const void* data = nullptr;
  size_t size = 0;
};
Status map_file(const char* path, Mapping& mapping);
void unmap_file(const Mapping& mapping);

// How many threads can run at once, given the process's affinity and quota.
int usable_cores();
// A steady clock.
double seconds();
// Null where the variable is not set.
const char* environment(const char* name);

}  // namespace edgeflow::platform
