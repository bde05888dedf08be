// Holds the float headers of the instruction set in use to simd/portable.h, bit for bit.
#include <cmath>
#include <vector>

#include "guarded.h"
#include "simd_probe.h"

namespace edgeflow {
namespace {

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

void functions_give_the_portable_bits() {
  const std::vector<float> a = operand(0);
  const std::vector<float> b = operand(1);
  const std::vector<float> c = operand(2);
  const auto count = static_cast<Index>(a.size());
  std::vector<float> wanted(count);
  std::vector<float> got(count);
  for (int which = 0;
       portable::probe_function(which, a.data(), b.data(), c.data(), wanted.data(), count);
       ++which) {
    const char* name =
        EF_KERNEL(probe_function)(which, a.data(), b.data(), c.data(), got.data(), count);
    for (Index i = 0; i < count; ++i) {
      CHECK(same_bits(got[i], wanted[i]), "%s is %a, not %a, for %a, %a, %a\n", name, got[i],
            wanted[i], a[i], b[i], c[i]);
    }
  }
}

void part_of_a_vector_touches_nothing_after_it() {
  Random random(0);
  for (Index count = 0; count <= 40; ++count) {
    const Guarded<float> from(count, random);
    const Guarded<float> to(count);
    EF_KERNEL(probe_function)(0, from.begin(), from.begin(), from.begin(), to.begin(), count);
    for (Index i = 0; i < count; ++i) CHECK(to[i] == from[i], "%td of %td\n", i, count);
  }
}

void reductions_give_the_portable_bits() {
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
    portable::probe_reductions(row.begin(), count, wanted);
    EF_KERNEL(probe_reductions)(row.begin(), count, got);
    for (int i = 0; i < 4; ++i) CHECK(same_bits(got[i], wanted[i]), "%d in trial %td\n", i, trial);
  }
}

void transpose_swaps_rows_and_columns() {
  float square[16 * 16];
  for (int i = 0; i < 16 * 16; ++i) square[i] = static_cast<float>(i);
  const Index width = EF_KERNEL(probe_transpose)(square);
  for (Index i = 0; i < width * width; ++i) {
    const Index from = i % width * width + i / width;
    CHECK(square[i] == static_cast<float>(from));
  }
}

}  // namespace
}  // namespace edgeflow

int main() {
  edgeflow::functions_give_the_portable_bits();
  edgeflow::part_of_a_vector_touches_nothing_after_it();
  edgeflow::reductions_give_the_portable_bits();
  edgeflow::transpose_swaps_rows_and_columns();
  std::puts(edgeflow::name_of(edgeflow::active_isa()));
}
