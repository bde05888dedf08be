// Copies lines of an image, with their padding, into the form that a kernel reads.
#pragma once

#include "base/index.h"
#include "kernels/window.h"
#include "simd/isa.h"

namespace edgeflow {

// Unsigned bytes as they are, with 128 taken off, or as int16.
enum class Encoding : uint8_t { kUnsigned, kSigned, kWide };

EF_INLINE constexpr Index size_of(Encoding encoding) { return encoding == Encoding::kWide ? 2 : 1; }
EF_INLINE constexpr int32_t shift_of(Encoding encoding) {
  return encoding == Encoding::kSigned ? 128 : 0;
}

// Staging may write this many bytes past its last line.
constexpr Index kStagingSlack = 128;

struct Staging {
  LineRing image;
  // Counted from the top of the padding.
  Index first_line;
  Index lines;
  // In pixels, with the padding.
  Index width;
  uint8_t fill;
  Encoding encoding;
};

namespace EF_ISA {

void stage_lines(const Window& window, const Staging& staging, uint8_t* to);

}  // namespace EF_ISA
}  // namespace edgeflow
