// Group normalization, channels last.
//
// Each band of rows gives a mean and a sum of squared deviations for each channel. These are joined
// in float64 and in order, so the result depends on the shape alone.
#include <cmath>

#include "kernels/normalization.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

using namespace ops::group_norm;

// A band of this many elements stays in the cache between its two passes.
constexpr Index kBandElements = 16384;
constexpr Index kFewestRows = 32;
constexpr Index kMostRows = 256;

struct GroupNorm {
  Activation activation;
  double epsilon;
  Index groups;
  Index channels;
  Index rows;  // of one sample
  Index band_rows;
  Index bands;  // of one sample

  Index rows_in(Index band) const { return lesser(band_rows, rows - band % bands * band_rows); }
  Index start_of(Index band) const {
    return (band / bands * rows + band % bands * band_rows) * channels;
  }
};

Status prepare_group_norm(Op& op) {
  const Tensor& x = op.input(kX);
  EF_TRY(require_all_float32(op));
  EF_TRY(require_rank(x, 2));
  GroupNorm* norm = nullptr;
  EF_TRY(op.make_plan(norm));
  const auto attributes = op.attributes<Attributes>();
  norm->groups = attributes.groups;
  norm->epsilon = attributes.epsilon;
  norm->activation = activation_of(attributes);
  norm->channels = x.shape.last();
  EF_REQUIRE(norm->channels % norm->groups == 0, "the channels do not make equal groups");
  for (const Index i : {kGain, kBias}) {
    if (op.optional(i)) EF_TRY(require_shape("the gain and bias", op.input(i), {norm->channels}));
  }
  EF_TRY(op.set_output(EF_FLOAT32, x.shape));
  if (x.count() == 0) return {};
  norm->rows = x.count() / x.shape[0] / norm->channels;
  norm->band_rows = lesser(greater(kBandElements / norm->channels, kFewestRows), kMostRows);
  norm->bands = (norm->rows + norm->band_rows - 1) / norm->band_rows;
  op.set_work(8.0 * static_cast<double>(x.count()), 3.0 * static_cast<double>(x.count()));
  // Two vectors of moments for each band, and then a mean and a factor for each sample.
  const Index vectors = 2 * x.shape[0] * (norm->bands + 1);
  return op.request_scratch(0, vectors * norm->channels * Index{sizeof(float)});
}

// From one sample's `moments`, the means and factors of the channels from `first` on in one group.
void join_group(const GroupNorm& norm, const float* moments, const float* gain, Index first,
                float* means, float* factors) {
  const Index width = norm.channels / norm.groups;
  const auto mean_over_bands = [&](const auto& term) {
    double total = 0;
    for (Index band = 0; band < norm.bands; ++band) {
      const float* own = moments + 2 * band * norm.channels + first;
      const auto rows = static_cast<double>(norm.rows_in(band));
      for (Index i = 0; i < width; ++i) total += term(rows, own[i], own[norm.channels + i]);
    }
    return total / static_cast<double>(norm.rows * width);
  };
  const double mean =
      mean_over_bands([](double rows, double own, double /*squares*/) { return rows * own; });
  const double variance = mean_over_bands([=](double rows, double own, double squares) {
    return squares + rows * (own - mean) * (own - mean);
  });
  const double factor = 1 / std::sqrt(variance + norm.epsilon);
  for (Index i = first; i < first + width; ++i) {
    means[i] = static_cast<float>(mean);
    factors[i] = static_cast<float>(gain ? factor * gain[i] : factor);
  }
}

Status run_group_norm(Op& op) {
  const GroupNorm& norm = op.plan<GroupNorm>();
  const Index samples = op.input(kX).shape[0];
  const Index channels = norm.channels;
  const float* x = op.input(kX).as<float>();
  const float* gain = op.optional(kGain) ? op.input(kGain).as<float>() : nullptr;
  const float* bias = op.optional(kBias) ? op.input(kBias).as<float>() : nullptr;
  float* y = op.output().as<float>();
  auto* moments = op.shared_scratch<float>();
  float* joined = moments + 2 * samples * norm.bands * channels;

  op.parallel(samples * norm.bands, [&](Index begin, Index end, int /*thread*/) {
    for (Index band = begin; band < end; ++band) {
      float* own = moments + 2 * band * channels;
      op.kernels().column_moments(x + norm.start_of(band), norm.rows_in(band), channels, own,
                                  own + channels);
    }
  });
  op.parallel(samples * norm.groups, [&](Index begin, Index end, int /*thread*/) {
    for (Index group = begin; group < end; ++group) {
      const Index sample = group / norm.groups;
      float* means = joined + 2 * sample * channels;
      join_group(norm, moments + 2 * sample * norm.bands * channels, gain,
                 group % norm.groups * (channels / norm.groups), means, means + channels);
    }
  });
  op.parallel(samples * norm.bands, [&](Index begin, Index end, int /*thread*/) {
    for (Index band = begin; band < end; ++band) {
      const float* means = joined + 2 * (band / norm.bands) * channels;
      const Index rows = norm.rows_in(band);
      float* to = y + norm.start_of(band);
      op.kernels().normalize_columns(x + norm.start_of(band), to, rows, channels, means,
                                     means + channels, bias);
      if (norm.activation.kind != ActivationKind::kNone)
        op.kernels().activate(norm.activation, to, to, 1, rows * channels, 0);
    }
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(group_norm, prepare_group_norm, run_group_norm);

}  // namespace edgeflow
