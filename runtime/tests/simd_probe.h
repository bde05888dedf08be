// A way into each instruction set's headers, for a test that is itself compiled only once.
#pragma once

#include "base/index.h"
#include "simd/byte_range.h"
#include "simd/isa.h"

namespace edgeflow {

struct Probes {
  // Applies function number `which` to `count` elements. Gives its name, or null past the last.
  const char* (*function)(int which, const float* a, const float* b, const float* c, float* out,
                          Index count);
  // The sum, product, least and greatest of a row.
  void (*reductions)(const float* row, Index count, float* out);
  // Transposes a square as wide as a vector, and gives that width.
  Index (*transpose)(float* square);

  // The rest take multiples of 64 elements.
  void (*float16)(const uint16_t* from, float* to, Index count);
  // Rounds, narrows, looks the bytes up, and gives each as unsigned plus 1000 times as signed.
  void (*bytes)(const float* from, ByteRange range, const uint8_t* table, int32_t* to, Index count);
  // Adds four activations times each four weights to a sum. False if that way is not available.
  bool (*dot)(bool by_pairs, const uint8_t* activations, const int8_t* weights, int32_t* sums,
              Index count);
  bool quads_saturate;
};

namespace EF_ISA {
extern const Probes kProbes;
}

}  // namespace edgeflow
