// Holds the headers of the instruction set in use to the portable ones, bit for bit.
#include <algorithm>
#include <cmath>
#include <string_view>
#include <vector>

#include "guarded.h"
#include "kernels/instruction_sets.h"
#include "simd_probe.h"

namespace edgeflow {

#define EF_INSTRUCTION_SET(name, floats, integers, needs) \
  namespace integers {                                    \
  extern const Probes kProbes;                            \
  }
#include "kernels/instruction_sets.inc"
#undef EF_INSTRUCTION_SET

namespace {

// The headers of a set's integer kernels include those of its floats, so one probe has both.
const Probes* probes_of(std::string_view instruction_set) {
  using namespace feature;
#define EF_INSTRUCTION_SET(name, floats, integers, needs)     \
  if constexpr (is_built(needs)) {                            \
    if (instruction_set == (name)) return &integers::kProbes; \
  }
#include "kernels/instruction_sets.inc"
#undef EF_INSTRUCTION_SET
  return nullptr;
}

std::vector<float> special_values() {
  std::vector<float> values;
  for (const float x : {0.0F, 0x1p-149F, 0x1.8p-127F, 0x1p-126F, 0.49999997F, 0.5F, 1.0F, 1.5F,
                        2.5F, 87.5F, 89.0F, 8388607.5F, 0x1p31F, 3.4028235e38F, INFINITY, NAN}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

// Every triple of special values, then any bits, then moderate numbers.
std::vector<float> operand(int place) {
  const std::vector<float> special = special_values();
  const size_t count = special.size();
  const size_t period = place == 0 ? 1 : place == 1 ? count : count * count;
  std::vector<float> values;
  for (size_t i = 0; i < count * count * count; ++i) values.push_back(special[i / period % count]);
  Random random(place);
  for (int i = 0; i < 10000; ++i) {
    const uint32_t bits = random.bits();
    std::memcpy(&values.emplace_back(), &bits, sizeof(bits));
    values.push_back(random.real() * 12);
  }
  return values;
}

void functions_give_the_portable_bits(const Probes& probes) {
  const std::vector<float> a = operand(0);
  const std::vector<float> b = operand(1);
  const std::vector<float> c = operand(2);
  const auto count = static_cast<Index>(a.size());
  std::vector<float> wanted(count);
  std::vector<float> got(count);
  for (int which = 0;
       portable::kProbes.function(which, a.data(), b.data(), c.data(), wanted.data(), count);
       ++which) {
    const char* name = probes.function(which, a.data(), b.data(), c.data(), got.data(), count);
    for (Index i = 0; i < count; ++i) {
      CHECK(same_bits(got[i], wanted[i]), "%s is %a, not %a, for %a, %a, %a\n", name, got[i],
            wanted[i], a[i], b[i], c[i]);
    }
  }
}

void part_of_a_vector_touches_nothing_after_it(const Probes& probes) {
  Random random(0);
  for (Index count = 0; count <= 40; ++count) {
    const Guarded<float> from(count, random);
    const Guarded<float> to(count);
    probes.function(0, from.begin(), from.begin(), from.begin(), to.begin(), count);
    for (Index i = 0; i < count; ++i) CHECK(to[i] == from[i], "%td of %td\n", i, count);
  }
}

void reductions_give_the_portable_bits(const Probes& probes) {
  const std::vector<float> special = special_values();
  Random random(0);
  for (Index trial = 0; trial < 400; ++trial) {
    const Index count = trial % 100;
    const Guarded<float> row(count, random);
    for (float& x : row) {
      if (trial >= 300) x *= 0;
      if (trial >= 100 && random.below(count) == 0) x = special[random.below(special.size())];
    }
    float wanted[4];
    float got[4];
    portable::kProbes.reductions(row.begin(), count, wanted);
    probes.reductions(row.begin(), count, got);
    for (int i = 0; i < 4; ++i) CHECK(same_bits(got[i], wanted[i]), "%d in trial %td\n", i, trial);
  }
}

void transpose_swaps_rows_and_columns(const Probes& probes) {
  float square[16 * 16];
  for (int i = 0; i < 16 * 16; ++i) square[i] = static_cast<float>(i);
  const Index width = probes.transpose(square);
  for (Index i = 0; i < width * width; ++i) {
    const Index from = i % width * width + i / width;
    CHECK(square[i] == static_cast<float>(from));
  }
}

void every_float16_widens_to_the_portable_bits(const Probes& probes) {
  constexpr Index kCount = 1 << 16;
  std::vector<uint16_t> halves(kCount);
  for (Index i = 0; i < kCount; ++i) halves[i] = static_cast<uint16_t>(i);
  std::vector<float> wanted(kCount);
  std::vector<float> got(kCount);
  portable::kProbes.float16(halves.data(), wanted.data(), kCount);
  probes.float16(halves.data(), got.data(), kCount);
  for (Index i = 0; i < kCount; ++i) CHECK(same_bits(got[i], wanted[i]), "%td\n", i);
}

void numbers_round_to_even_and_saturate_into_bytes(const Probes& probes) {
  constexpr Index kCount = 4096;
  uint8_t table[256];
  for (int i = 0; i < 256; ++i) table[i] = static_cast<uint8_t>(i * 167 + 13);
  std::vector<float> from = {2e9F, -2e9F, 32767, -32768, 32768, -32769, 65536, -65536};
  for (float x = -510; from.size() < kCount; x += 0.25F) from.push_back(x);
  std::vector<int32_t> got(kCount);
  for (const ByteRange range : {ByteRange{0, 0, 255}, {255, 0, 255}, {100, 100, 200}}) {
    probes.bytes(from.data(), range, table, got.data(), kCount);
    for (Index i = 0; i < kCount; ++i) {
      const double place = std::rint(from[i]) + static_cast<double>(range.zero_point);
      const uint8_t byte =
          table[static_cast<int>(std::clamp<double>(place, range.low, range.high))];
      CHECK(got[i] == byte + 1000 * static_cast<int8_t>(byte), "%g\n", from[i]);
    }
  }
}

// Gives whether that way is available.
bool products_of_bytes_are_exact(const Probes& probes, bool by_pairs) {
  constexpr Index kCount = 64;
  // Without VNNI, x86's quads saturate, so they get only weights that cannot make them.
  const int divisor = !by_pairs && probes.quads_saturate ? 2 : 1;
  Random random(0);
  const auto byte = [&](int least) {
    return least + (random.below(2) ? 255 * random.below(2) : random.below(256));
  };
  for (int trial = 0; trial < 200; ++trial) {
    uint8_t activations[4];
    int8_t weights[4 * kCount];
    int32_t sums[kCount];
    for (uint8_t& x : activations) x = static_cast<uint8_t>(byte(0));
    for (int8_t& x : weights) x = static_cast<int8_t>(static_cast<int8_t>(byte(-128)) / divisor);
    for (int i = 0; i < kCount; ++i) sums[i] = i * 100000;
    if (!probes.dot(by_pairs, activations, weights, sums, kCount)) return false;
    for (int i = 0; i < 4 * kCount; ++i) sums[i / 4] -= activations[i % 4] * weights[i];
    for (int i = 0; i < kCount; ++i) CHECK(sums[i] == i * 100000, "%d in trial %d\n", i, trial);
  }
  return true;
}

}  // namespace
}  // namespace edgeflow

int main() {
  edgeflow::Kernels kernels;
  CHECK(edgeflow::choose_kernels(kernels).ok());
  const edgeflow::Probes& probes = *edgeflow::probes_of(kernels.instruction_set);
  edgeflow::functions_give_the_portable_bits(probes);
  edgeflow::part_of_a_vector_touches_nothing_after_it(probes);
  edgeflow::reductions_give_the_portable_bits(probes);
  edgeflow::transpose_swaps_rows_and_columns(probes);
  edgeflow::every_float16_widens_to_the_portable_bits(probes);
  edgeflow::numbers_round_to_even_and_saturate_into_bytes(probes);
  CHECK(edgeflow::products_of_bytes_are_exact(probes, true));
  const bool quads = edgeflow::products_of_bytes_are_exact(probes, false);
  std::printf("%s %s quads\n", kernels.instruction_set, quads ? "with" : "without");
}
