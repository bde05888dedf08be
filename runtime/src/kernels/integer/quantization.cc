#include "kernels/integer/quantization.h"

#include "kernels/integer/byte_loops.h"

namespace edgeflow::EF_ISA {
namespace {

EF_INLINE F load_some(const float* from, Index lanes) {
  return lanes == kWidth ? load(from) : load_first(from, lanes);
}

template <typename Vector>
EF_INLINE Vector greater_lanes(Vector a, Vector b) {
  return a > b ? a : b;
}

template <typename T, int kCount = kWidth>
EF_INLINE T greatest_lane(typename VectorOf<T, kCount>::Type x) {
  if constexpr (kCount == 1) {
    return x;
  } else {
    typename VectorOf<T, kCount / 2>::Type halves[2];
    std::memcpy(halves, &x, sizeof(x));
    return greatest_lane<T, kCount / 2>(greater_lanes(halves[0], halves[1]));
  }
}

}  // namespace

// Compares the floats' bits as integers. The greatest as an int32 is the highest float, and the
// greatest as a uint32 is the most negative.
Extremes find_extremes(const float* from, Index count) {
  using tuning::kChains;
  I high[kChains] = {};
  Unsigned low[kChains] = {};
  const auto take = [&](int chain, F x) EF_LAMBDA {
    high[chain] = greater_lanes(bits_as<I>(x), high[chain]);
    low[chain] = greater_lanes(bits_as<Unsigned>(x), low[chain]);
  };
  Index i = 0;
  for (; i + kChains * kWidth <= count; i += kChains * kWidth) {
    EF_UNROLL for (int chain = 0; chain < kChains; ++chain)
        take(chain, load(from + i + chain * kWidth));
  }
  for (; i < count; i += kWidth) take(0, load_first(from + i, lesser(count - i, kWidth)));
  EF_UNROLL for (int chain = 1; chain < kChains; ++chain) {
    high[0] = greater_lanes(high[0], high[chain]);
    low[0] = greater_lanes(low[0], low[chain]);
  }
  const auto lowest = greatest_lane<uint32_t>(low[0]);
  return {lowest > 0x80000000U ? bits_as<float>(lowest) : 0,
          bits_as<float>(greatest_lane<int32_t>(high[0]))};
}

void quantize_bytes(const float* from, float scale, uint8_t zero_point, uint8_t flip, Index count,
                    uint8_t* out) {
  const Narrower narrow({static_cast<uint8_t>(zero_point ^ flip)});
  make_bytes(out, count, narrow, flip, [=](Index i, Index lanes) EF_LAMBDA {
    return nearest_step(load_some(from + i, lanes) / scale);
  });
}

void quantize_blocks(const float* from, Index length, Index blocks, float* scales, uint8_t* out) {
  // The scales come first, so that no block waits for the latency of its own.
  for (Index block = 0; block < blocks; ++block) {
    I largest = {};
    each_vector(length, [&](Index i, auto lanes) EF_LAMBDA {
      const I size = bits_as<I>(absolute(lanes.load(from + block * length + i)));
      largest = greater_lanes(size, largest);
    });
    scales[block] = bits_as<float>(greatest_lane<int32_t>(largest)) / 127;
  }
  const Narrower narrow({0x80});
  for (Index block = 0; block < blocks; ++block, from += length, out += length) {
    make_bytes(out, length, narrow, 0x80,
               [from, scale = scales[block]](Index i, Index lanes)
                   EF_LAMBDA { return nearest_step(load_some(from + i, lanes) / scale); });
  }
}

void dequantize_bytes(const uint8_t* from, const float* scales, const uint8_t* zero_points,
                      Index step, uint8_t flip, Index count, float* out) {
  F scale = splat(*scales);
  I zero_point = splat_int(*zero_points ^ flip);
  const auto widen = [&](Index i, Index lanes) EF_LAMBDA {
    if (step) {
      scale = load_some(scales + i, lanes);
      zero_point = load_first_unsigned(zero_points + i, lanes) ^ flip;
    }
    return to_float((load_first_unsigned(from + i, lanes) ^ flip) - zero_point) * scale;
  };
  Index i = 0;
  for (; i + kWidth <= count; i += kWidth) store(out + i, widen(i, kWidth));
  if (kWidth > 1 && i < count) store_first(out + i, widen(i, count - i), count - i);
}

}  // namespace edgeflow::EF_ISA
