#include "simd_probe.h"

#include "kernels/cheap_activations.h"
#include "simd/integer.h"
#include "simd/lanes.h"
#include "simd/math.h"

namespace edgeflow::EF_ISA {
namespace {

// to_int is defined for whole numbers that fit.
F whole(F x) { return select(absolute(x) < 2e9F, round_even(x), zero()); }

struct Function {
  const char* name;
  F (*apply)(F a, F b, F c);
};

#define EF_PROBE(expression) \
  {#expression, [](F a, [[maybe_unused]] F b, [[maybe_unused]] F c) -> F { return expression; }}

const Function kFunctions[] = {
    EF_PROBE(a),
    EF_PROBE(a + b),
    EF_PROBE(a * b + c),
    EF_PROBE(a / b),
    EF_PROBE(select(a < b, a, c)),
    EF_PROBE(select(a == b, a, c)),
    EF_PROBE(a + splat(0.1F)),
    EF_PROBE(fma(a, b, c)),
    EF_PROBE(fma(a, b, -(a* b))),
    EF_PROBE(sqrt(a)),
    EF_PROBE(round_even(a)),
    EF_PROBE(floor(a)),
    EF_PROBE(ceil(a)),
    EF_PROBE(to_float(to_int(whole(a)))),
    EF_PROBE(to_float(bits_as<I>(a))),
    EF_PROBE(to_float(bits_as<I>(a) >> 7)),
    EF_PROBE(at_least(a, b)),
    EF_PROBE(at_most(a, b)),
    EF_PROBE(clamp(a, b, c)),
    EF_PROBE(maximum(a, b)),
    EF_PROBE(minimum(a, b)),
    EF_PROBE(with_sign_of(absolute(a), b)),
    EF_PROBE(hard_swish(a)),
    EF_PROBE(exp(a)),
    EF_PROBE(log(a)),
    EF_PROBE(sigmoid(a)),
    EF_PROBE(tanh(a)),
    EF_PROBE(erf(a)),
    EF_PROBE(gelu(a)),
    EF_PROBE(gelu_tanh(a)),
};

template <typename Dot>
bool add_products(const uint8_t* activations, const int8_t* weights, int32_t* sums, Index count) {
  for (Index i = 0; i < count; i += kWidth, weights += kBytes) {
    typename Dot::Sum sum = Dot::start(load_bytes(sums + i));
    if constexpr (Dot::kDepth == 2) {
      const int16_t wide[4] = {activations[0], activations[1], activations[2], activations[3]};
      I pairs[2];
      Dot::widen(load_bytes(weights), pairs[0], pairs[1]);
      sum = Dot::add(Dot::add(sum, splat_word(wide), pairs[0]), splat_word(wide + 2), pairs[1]);
    } else {
      if (!Dot::available()) return false;
      uint8_t shifted[4];
      for (int j = 0; j < 4; ++j) shifted[j] = activations[j] ^ Dot::kShift;
      sum = Dot::add(sum, splat_word(shifted), load_bytes(weights));
    }
    store_bytes(sums + i, Dot::total(sum));
  }
  for (Index i = 0; i < 4 * count; ++i) sums[i / 4] += Dot::kShift * weights[i - 4 * count];
  return true;
}

const char* probe_function(int which, const float* a, const float* b, const float* c, float* out,
                           Index count) {
  if (static_cast<size_t>(which) >= sizeof(kFunctions) / sizeof(Function)) return nullptr;
  const Function& function = kFunctions[which];
  each_vector(count, [&](Index i, auto lanes) {
    lanes.store(out + i, function.apply(lanes.load(a + i), lanes.load(b + i), lanes.load(c + i)));
  });
  return function.name;
}

void probe_reductions(const float* row, Index count, float* out) {
  const auto term = [&](Index i, auto lanes) { return lanes.load(row + i); };
  out[0] = reduce_row(count, Sum(), term);
  out[1] = reduce_row(count, Product(), term);
  out[2] = reduce_row(count, Least(), term);
  out[3] = reduce_row(count, Greatest(), term);
}

Index probe_transpose(float* square) {
  F rows[kWidth];
  for (Index i = 0; i < kWidth; ++i) rows[i] = load(square + i * kWidth);
  transpose(rows);
  for (Index i = 0; i < kWidth; ++i) store(square + i * kWidth, rows[i]);
  return kWidth;
}

void probe_float16(const uint16_t* from, float* to, Index count) {
  for (Index i = 0; i < count; i += kWidth) store(to + i, load_float16(from + i));
}

void probe_bytes(const float* from, ByteRange range, const uint8_t* table, int32_t* to,
                 Index count) {
  const Narrower narrow(range);
  for (Index i = 0; i < count; i += kBytes) {
    const auto part = [&](Index v) { return nearest(load(from + i + v * kWidth)); };
    uint8_t bytes[kBytes];
    store_bytes(bytes, look_up_bytes(narrow(part(0), part(1), part(2), part(3)), table));
    for (Index at = 0; at < kBytes; at += kWidth) {
      const I with_sign = load_signed(reinterpret_cast<const int8_t*>(bytes + at));
      store_bytes(to + i + at, load_unsigned(bytes + at) + with_sign * 1000);
    }
  }
}

bool probe_dot(bool by_pairs, const uint8_t* activations, const int8_t* weights, int32_t* sums,
               Index count) {
  return by_pairs ? add_products<PairDot>(activations, weights, sums, count)
                  : add_products<QuadDot>(activations, weights, sums, count);
}

}  // namespace

const Probes kProbes = {probe_function, probe_reductions, probe_transpose,    probe_float16,
                        probe_bytes,    probe_dot,        QuadDot::kSaturates};

}  // namespace edgeflow::EF_ISA
