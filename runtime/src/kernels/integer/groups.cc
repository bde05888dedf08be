// Makes the left operand of the product in blocks.h.
#include "kernels/integer/block_weights.h"
#include "kernels/integer/byte_loops.h"

namespace edgeflow::EF_ISA {
namespace {

constexpr int kGroupVectors = kGroupSize / kWidth;

// What the product adds to each weight of this format.
int32_t offset_of(CompressedWeights::Format format) {
  if (format == CompressedWeights::kInt4) return 8;
  return with_best_dot([](auto dot) { return dot.kSigned ? 0 : 128; });
}

EF_INLINE void set_terms(Group& group, float scale, int32_t sum, int32_t offset) {
  group.scale = scale;
  group.sum = static_cast<float>(sum);
  group.correction = -offset * sum;
}

// Lane i of the result combines all the lanes of vectors[i], in any order. That takes far fewer
// steps than reducing each vector by itself.
template <typename Combine>
EF_INLINE I reduce_each(I (&vectors)[kWidth], const Combine& combine) {
  EF_UNROLL for (int count = kWidth / 2; count > 0; count /= 2) {
    EF_UNROLL for (int i = 0; i < count; ++i) {
      F low;
      F high;
      zip(bits_as<F>(vectors[i]), bits_as<F>(vectors[i + count]), low, high);
      vectors[i] = combine(bits_as<I>(low), bits_as<I>(high));
    }
  }
  return vectors[0];
}

// The scales of up to kWidth groups. Sizes are compared as integers, so NaN is the largest.
EF_INLINE F find_scales(const float* from, Index count) {
  const auto larger = [](I a, I b) EF_LAMBDA { return a > b ? a : b; };
  I sizes[kWidth];
  EF_UNROLL for (I& size : sizes) size = I{};
  for (Index group = 0; group < count; ++group, from += kGroupSize) {
    I largest = {};
    EF_UNROLL for (int v = 0; v < kGroupVectors; ++v) {
      largest = larger(largest, bits_as<I>(absolute(load(from + v * kWidth))));
    }
    sizes[group] = largest;
  }
  return bits_as<F>(reduce_each(sizes, larger)) / 127.0F;
}

// Stores the values of one group, and gives lanes that add up to their sum.
EF_INLINE I round_values(const float* from, float scale, int8_t* values) {
  const Narrower narrow({0x80});
  I sum = {};
  for (int first = 0; first < kGroupVectors; first += 4) {
    constexpr int kTogether = lesser(kGroupVectors, 4);
    I steps[4] = {};
    EF_UNROLL for (int v = 0; v < kTogether; ++v) {
      steps[v] = nearest_step(load(from + (first + v) * kWidth) / scale, INT8_MIN, INT8_MAX);
      sum += steps[v];
    }
    const I bytes = narrow(steps[0], steps[1], steps[2], steps[3]) ^ kByteSigns;
    std::memcpy(values + first * kWidth, &bytes, kTogether * kWidth);
  }
  return sum;
}

}  // namespace

void make_groups(const int8_t* values, const float* scales, Index block, Index count,
                 CompressedWeights::Format format, Group* groups) {
  const int32_t offset = offset_of(format);
  for (const int8_t* end = values + count; values < end; ++scales) {
    for (Index used = 0; used < block; used += kGroupSize, values += kGroupSize, ++groups) {
      int32_t sum = 0;
      for (Index i = 0; i < kGroupSize; ++i) sum += values[i];
      std::memcpy(groups->values, values, kGroupSize);
      set_terms(*groups, *scales, sum, offset);
    }
  }
}

void round_to_groups(const float* from, Index count, CompressedWeights::Format format,
                     Group* groups) {
  const int32_t offset = offset_of(format);
  for (Index left = count / kGroupSize; left > 0; left -= kWidth) {
    const Index together = lesser(left, kWidth);
    float scales[kWidth];
    store(scales, find_scales(from, together));

    I parts[kWidth];
    EF_UNROLL for (I& part : parts) part = I{};
    for (Index i = 0; i < together; ++i, from += kGroupSize) {
      parts[i] = round_values(from, scales[i], groups[i].values);
    }
    int32_t sums[kWidth];
    store_bytes(sums, reduce_each(parts, [](I a, I b) EF_LAMBDA { return a + b; }));
    for (Index i = 0; i < together; ++i, ++groups) set_terms(*groups, scales[i], sums[i], offset);
  }
}

}  // namespace edgeflow::EF_ISA
