#include "kernels/random.h"

#include "simd/simd.h"

namespace edgeflow::EF_ISA {

// Plain loops over a batch of counters, which the compiler turns into vectors.
void random_uniform(uint64_t seed, uint64_t draw, Index begin, Index end, float* out) {
  constexpr Index kBatch = Index{4} * kWidth;
  for (Index at = begin; at < end; at += 4 * kBatch) {
    uint32_t words[4][kBatch];
    for (Index i = 0; i < kBatch; ++i) {
      const auto counter = static_cast<uint64_t>(at / 4 + i);
      words[0][i] = static_cast<uint32_t>(counter);
      words[1][i] = static_cast<uint32_t>(counter >> 32);
      words[2][i] = static_cast<uint32_t>(draw);
      words[3][i] = static_cast<uint32_t>(draw >> 32);
    }
    for (uint32_t turn = 0; turn < 10; ++turn) {
      const uint32_t low_key = static_cast<uint32_t>(seed) + turn * 0x9E3779B9;
      const uint32_t high_key = static_cast<uint32_t>(seed >> 32) + turn * 0xBB67AE85;
      for (Index i = 0; i < kBatch; ++i) {
        const uint64_t first = uint64_t{words[0][i]} * 0xD2511F53;
        const uint64_t second = uint64_t{words[2][i]} * 0xCD9E8D57;
        words[0][i] = static_cast<uint32_t>(second >> 32) ^ words[1][i] ^ low_key;
        words[1][i] = static_cast<uint32_t>(second);
        words[2][i] = static_cast<uint32_t>(first >> 32) ^ words[3][i] ^ high_key;
        words[3][i] = static_cast<uint32_t>(first);
      }
    }
    float values[4 * kBatch];
    for (Index i = 0; i < kBatch; ++i) {
      EF_UNROLL for (Index j = 0; j < 4; ++j) {
        values[4 * i + j] = static_cast<float>(static_cast<int32_t>(words[j][i] >> 8)) * 0x1p-24F;
      }
    }
    std::memcpy(out + at, values, lesser(end - at, 4 * kBatch) * sizeof(float));
  }
}

}  // namespace edgeflow::EF_ISA
