// WebAssembly: a heap, and no files, threads or clock, so that the module needs no imports.
#include <cstdlib>

#include "edgeflow.h"
#include "platform/platform.h"

namespace edgeflow::platform {

// simd/wasm/floats.h touches whole vectors, so a block is followed by memory that nothing else
// uses.
void* allocate(Index bytes) {
  return std::aligned_alloc(kCacheLine, round_up(bytes, kCacheLine) + kCacheLine);
}
void release(void* block, Index /*bytes*/) { std::free(block); }

Status map_file(const char* /*path*/, Mapping& /*mapping*/) {
  return fail(EF_BAD_MODEL, "WebAssembly has no files");
}
void unmap_file(const Mapping& /*mapping*/) {}
void fetch_pages(const void* /*start*/, Index /*bytes*/) {}
void drop_pages(const void* /*start*/, Index /*bytes*/) {}

Index second_level_cache() { return 0; }
int usable_cores() { return 1; }
double seconds() { return 0; }
const char* environment(const char* /*name*/) { return nullptr; }

}  // namespace edgeflow::platform

// For runtime/js, which has to put files and inputs into the module's memory.
extern "C" {

EF_API void* ef_wasm_allocate(size_t bytes) {
  constexpr size_t kMost = PTRDIFF_MAX - 2 * edgeflow::kCacheLine;
  if (bytes > kMost) return nullptr;
  return edgeflow::platform::allocate(static_cast<edgeflow::Index>(bytes));
}

EF_API void ef_wasm_release(void* block) { edgeflow::platform::release(block, 0); }
}
