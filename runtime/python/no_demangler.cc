// The wheels for Linux hold their own C++ library. This keeps its large demangler out of them.
// Callers then print a C++ type's mangled name, which only messages about internal faults contain.
#include <cstddef>

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" char* __cxa_demangle(const char* /*name*/, char* /*buffer*/, std::size_t* /*size*/,
                                int* status) {
  constexpr int kInvalidName = -2;
  if (status) *status = kInvalidName;
  return nullptr;
}
