// Moving blocks of four-byte elements, of any type. Their bits are kept.
#pragma once

#include "base/index.h"
#include "simd/isa.h"

namespace edgeflow {

namespace EF_ISA {

void copy_words(const float* from, Index from_step, float* to, Index to_step, Index rows,
                Index columns);
// `from` has `rows` of `columns`, and `to` the reverse.
void transpose_words(const float* from, Index from_step, float* to, Index to_step, Index rows,
                     Index columns);
// Row r of `to` becomes copies of from[r * from_step].
void repeat_words(const float* from, Index from_step, float* to, Index to_step, Index rows,
                  Index columns);

}  // namespace EF_ISA
}  // namespace edgeflow
