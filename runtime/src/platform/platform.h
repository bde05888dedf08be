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
// A hint that this part of a mapped file need not stay in the process's memory, and that little of
// it will be read again. No byte changes.
void drop_pages(const void* start, Index bytes);

// The bytes of a core's second-level cache, or 0 where the system does not say.
Index second_level_cache();
// How many threads can run at once, given the process's affinity and quota.
int usable_cores();
// A steady clock.
double seconds();
// Null where the variable is not set.
const char* environment(const char* name);

}  // namespace edgeflow::platform
