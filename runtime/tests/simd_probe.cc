#include "simd_probe.h"

#include "simd/activations.h"
#include "simd/lanes.h"
#include "simd/math.h"

namespace edgeflow::EF_ISA {
namespace {

// to_int is defined for whole numbers that fit.
F whole(F x) { return absolute(x) < 2e9F ? round_even(x) : zero(); }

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
    EF_PROBE(a < b ? a : c),
    EF_PROBE(a == b ? a : c),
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

}  // namespace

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

}  // namespace edgeflow::EF_ISA
