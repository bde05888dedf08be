// A way into each instruction set's headers, for a test that is itself compiled only once.
#pragma once

#include "kernels/integer/byte_range.h"
#include "kernels/integer/dispatch.h"

namespace edgeflow {

EF_DECLARE_KERNELS(
    // Applies function number `which` to `count` elements. Gives its name, or null past the last.
    const char* probe_function(int which, const float* a, const float* b, const float* c,
                               float* out, Index count);
    // The sum, product, least and greatest of a row.
    void probe_reductions(const float* row, Index count, float* out);
    // Transposes a square as wide as a vector, and gives that width.
    Index probe_transpose(float* square);

    // The rest take multiples of 64 elements.
    void probe_float16(const uint16_t* from, float* to, Index count);
    // Rounds, narrows, looks the bytes up, and gives each as unsigned plus 1000 times as signed.
    void probe_bytes(const float* from, ByteRange range, const uint8_t* table, int32_t* to,
                     Index count);
    // Adds four activations times each four weights to a sum. False if that way is not available.
    bool probe_dot(bool by_pairs, const uint8_t* activations, const int8_t* weights, int32_t* sums,
                   Index count);)

}  // namespace edgeflow
