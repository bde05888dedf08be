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
// Hints about a part of a mapped file, which change none of its bytes: that it is about to be read,
// and that it need not stay in this process's memory.
void fetch_pages(const void* start, Index bytes);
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
