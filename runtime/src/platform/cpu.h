// What the processor can do, and its floating-point mode.
#pragma once

#include <cstddef>
#include <cstdint>

namespace edgeflow {

// The kernels are compiled once for each of these that the target has. Within one architecture a
// later one includes the earlier.
enum class Isa : uint8_t { kPortable, kAvx2, kAvx512, kAvx512Vnni, kNeon, kWasm };

// The best that this processor runs, capped by the variable EDGEFLOW_ISA. Decided once.
Isa active_isa();
const char* name_of(Isa isa);

#if defined(EF_WITH_NEON)
// Whether the processor has sdot, the dot product of bytes.
bool has_integer_dot();
#endif

// CRC-32C, with the processor's instruction where there is one.
uint32_t crc32c(const void* data, size_t size);

// While it lives, this thread rounds to nearest, keeps denormals and does not trap.
class StandardFloatMode {
 public:
  StandardFloatMode();
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode();

 private:
  uintptr_t saved_;
};

}  // namespace edgeflow
