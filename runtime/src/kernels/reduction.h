// Float reductions. A long one is cut into pieces by its own length, which also limits the error.
#pragma once

#include "base/index.h"
#include "base/operations.h"
#include "simd/isa.h"

namespace edgeflow {

namespace EF_ISA {

// out[r] combines row r.
void reduce_rows(Reduction reduction, const float* from, Index rows, Index length, float* out);
// out[c] combines column c of `length` rows that are `step` apart.
void reduce_columns(Reduction reduction, const float* from, Index length, Index step, Index columns,
                    float* out);
// Adds a[r * a_step + c] * b[r * columns + c] to totals[c], for each of `rows` in turn.
void add_products(const float* a, Index a_step, const float* b, Index rows, Index columns,
                  float* totals);
// out[c] is the sum over t of weights[t] * from[rows[t] * columns + c]. A negative row counts
// back from `row_count`. That makes one of `count` rows, each with `taps` of its own.
void blend_rows(const float* from, Index row_count, const int64_t* rows, const float* weights,
                Index taps, Index count, Index columns, float* out);

}  // namespace EF_ISA
}  // namespace edgeflow
