// Kernels that combine a window's taps without weights. Each makes one line of one image.
#pragma once

#include "base/index.h"
#include "kernels/window.h"
#include "simd/isa.h"

namespace edgeflow {

namespace EF_ISA {

void max_pool_line(const Window& window, Index line, const float* image, float* out);
// For int8, with `flip` 0x80, and for uint8, with 0.
void max_pool_bytes(const Window& window, Index line, const uint8_t* image, uint8_t flip,
                    uint8_t* out);
// Adds each of a line of `gradients` onto the image `out`, where its window's
// maximum is first. The lines of `out` from `written_lines` on hold nothing yet,
// and count as zeros. If the window halves, `out` may be `image`.
void unpool_line(const Window& window, Index line, const float* image, const float* gradients,
                 Index& written_lines, float* out);
void average_pool_line(const Window& window, Index line, const float* image, bool count_padding,
                       float* out);
// A line of the image, from all of its windows: [rows, columns, taps, channels].
void fold_line(const Window& window, Index line, const float* windows, float* out);

}  // namespace EF_ISA
}  // namespace edgeflow
