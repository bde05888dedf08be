// A microcontroller: no heap, files, threads or clock. The caller gives all memory.
#include "platform/platform.h"

namespace edgeflow::platform {

void* allocate(Index /*bytes*/) { return nullptr; }
void release(void* /*block*/, Index /*bytes*/) {}

Status map_file(const char* /*path*/, Mapping& /*mapping*/) {
  return fail(EF_BAD_INPUT, "this build has no files; use ef_model_from_bytes");
}
void unmap_file(const Mapping& /*mapping*/) {}
void drop_pages(const void* /*start*/, Index /*bytes*/) {}

Index second_level_cache() { return 0; }
int usable_cores() { return 1; }
double seconds() { return 0; }
const char* environment(const char* /*name*/) { return nullptr; }

}  // namespace edgeflow::platform
