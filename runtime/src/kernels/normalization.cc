#include "kernels/normalization.h"

#include "simd/lanes.h"
#include "simd/math.h"
#include "simd/softmax.h"

namespace edgeflow::EF_ISA {
namespace {

// Applies the scale and the mask, and gives the largest result.
EF_INLINE float mask_row(const ScoreRows& scores, Index row) {
  float* data = scores.data + row * scores.row_step;
  const float* mask = scores.mask ? scores.mask + row * scores.mask_row_step : nullptr;
  const Index step = mask ? scores.mask_step : 0;
  float copies[kWidth];
  if (!step) {
    store(copies, splat(mask ? *mask : 0));
    mask = copies;
  }
  const F scale = splat(scores.scale);
  return largest(scores.length, [=](Index i, auto lanes) EF_LAMBDA {
    const F score = fma(lanes.load(data + i), scale, lanes.load(mask + i * step));
    lanes.store(data + i, score);
    return score;
  });
}

}  // namespace

void scale_rows(float* data, Index rows, Index row_step, Index length, const float* factors) {
  for (Index row = 0; row < rows; ++row, data += row_step) {
    const float factor = factors[row];
    each_vector(length, [=](Index i, auto lanes)
                            EF_LAMBDA { lanes.store(data + i, lanes.load(data + i) * factor); });
  }
}

// Unlike attention's weights, these results are outputs, so even the smallest keep their precision.
void softmax_row(const float* from, float* to, Index length) {
  const float peak = largest_of(from, length);
  const float factor = 1 / reduce_row(length, Sum{}, [=](Index i, auto lanes) EF_LAMBDA {
                         const F power = exp_of_negative(lanes.load(from + i) - peak);
                         lanes.store(to + i, power);
                         return power;
                       });
  scale_rows(to, 1, 0, length, &factor);
}

// Short rows go several at a time through each step, so that their latencies overlap.
void attention_weights(const ScoreRows& scores, float* sums) {
  const Index length = scores.length;
  const bool scales_last = !scores.mask && scores.scale > 1e-6F && scores.scale < 1e6F;
  const Index group = greater(4096 / greater(length, 1), 1);
  for (Index first = 0; first < scores.rows; first += group) {
    const Index end = lesser(first + group, scores.rows);
    for (Index row = first; row < end; ++row) {
      sums[row] = scales_last ? largest_of(scores.data + row * scores.row_step, length)
                              : mask_row(scores, row);
    }
    for (Index row = first; row < end; ++row) {
      float* data = scores.data + row * scores.row_step;
      const float peak = sums[row] == -kInfinity ? 0 : sums[row];
      sums[row] = exponentiate(data, data, length, peak, scales_last ? scores.scale : 1);
    }
  }
}

// The variance comes from a second pass, since a large mean would swamp it in one.
void layer_norm_row(const LayerNorm& norm, const float* from, float* to, Index length) {
  const auto count = static_cast<float>(length);
  const auto element = [=](Index i, auto lanes) EF_LAMBDA { return lanes.load(from + i); };
  const float mean = norm.center ? reduce_row(length, Sum{}, element) / count : 0;
  const float squares = reduce_row(length, Sum{}, [=](Index i, auto lanes) EF_LAMBDA {
    const F deviation = element(i, lanes) - mean;
    return deviation * deviation;
  });
  const float factor = 1 / __builtin_sqrtf(squares / count + norm.epsilon);
  const float* gain = norm.gain;
  const float* bias = norm.bias;
  each_vector(length, [=](Index i, auto lanes) EF_LAMBDA {
    const F normal = (element(i, lanes) - mean) * factor;
    lanes.store(to + i, fma(normal, gain ? lanes.load(gain + i) : splat(1.0F),
                            bias ? lanes.load(bias + i) : zero()));
  });
}

void column_moments(const float* from, Index rows, Index columns, float* means, float* squares) {
  each_vector(columns, [=](Index i, auto lanes) EF_LAMBDA {
    // Four chains, of every fourth row, hide the latency of an addition.
    const auto sum = [=](auto add) EF_LAMBDA {
      F chains[4] = {zero(), zero(), zero(), zero()};
      const float* column = from + i;
      Index row = 0;
      for (; row + 4 <= rows; row += 4) {
        EF_UNROLL for (int c = 0; c < 4; ++c) {
          chains[c] = add(chains[c], lanes.load(column + (row + c) * columns));
        }
      }
      for (; row < rows; ++row) chains[0] = add(chains[0], lanes.load(column + row * columns));
      return (chains[0] + chains[1]) + (chains[2] + chains[3]);
    };
    const F mean = sum([](F total, F x) EF_LAMBDA { return total + x; }) / static_cast<float>(rows);
    lanes.store(means + i, mean);
    lanes.store(squares + i,
                sum([=](F total, F x) EF_LAMBDA { return fma(x - mean, x - mean, total); }));
  });
}

void normalize_columns(const float* from, float* to, Index rows, Index columns, const float* means,
                       const float* factors, const float* bias) {
  for (Index row = 0; row < rows; ++row, from += columns, to += columns) {
    each_vector(columns, [=](Index i, auto lanes) EF_LAMBDA {
      const F centered = lanes.load(from + i) - lanes.load(means + i);
      const F offset = bias ? lanes.load(bias + i) : zero();
      lanes.store(to + i, fma(centered, lanes.load(factors + i), offset));
    });
  }
}

}  // namespace edgeflow::EF_ISA
