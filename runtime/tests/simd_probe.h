// A way into each instruction set's headers, for a test that is itself compiled only once.
#pragma once

#include "kernels/dispatch.h"

namespace edgeflow {

EF_DECLARE_KERNELS(
    // Applies function number `which` to `count` elements. Gives its name, or null past the last.
    const char* probe_function(int which, const float* a, const float* b, const float* c,
                               float* out, Index count);
    // The sum, product, least and greatest of a row.
    void probe_reductions(const float* row, Index count, float* out);
    // Transposes a square as wide as a vector, and gives that width.
    Index probe_transpose(float* square);)

}  // namespace edgeflow
