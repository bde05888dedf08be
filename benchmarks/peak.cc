// Prints one core's float32 peak in GFLOP/s, for vectors of VECTOR_BYTES.
#include <algorithm>
#include <chrono>
#include <cstdio>

using Vector = float __attribute__((vector_size(VECTOR_BYTES)));

int main(int count, char** /*arguments*/) {
  constexpr int kChains = 12;
  constexpr int kSteps = 1 << 20;
  const Vector factor = Vector{} + 0.5F * static_cast<float>(count);
  Vector sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = factor * static_cast<float>(i);
  double least = 1e9;
  for (int turn = 0; turn < 50; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
      for (Vector& sum : sums) sum = sum * factor + factor;
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    least = std::min(least, taken.count());
  }
  float total = 0;
  for (const Vector& sum : sums) total += sum[0];
  std::printf("%f\n", 2.0 * kSteps * kChains * VECTOR_BYTES / sizeof(float) / least / 1e9);
  return total > 0 ? 0 : 1;  // using the sums keeps them from being dropped
}
