// The order of the float64 operations here decides how weights round, and so the result's bytes.
#include "ops/pixel_weights.h"

#include "scalar/float64_math.h"

namespace edgeflow {
namespace {

constexpr double kPi = 3.14159265358979323846;
constexpr int32_t kOne = 1 << kPixelFractionBits;

Index rounded(double x) { return static_cast<Index>(__builtin_floor(x + 0.5)); }

double sinc(double x) { return x == 0 ? 1 : float64::sin(x * kPi) / (x * kPi); }

double radius_of(PixelFilter filter) {
  if (filter == PixelFilter::kBox) return 0.5;
  if (filter == PixelFilter::kBicubic) return 2;
  return filter == PixelFilter::kLanczos ? 3 : 1;
}

double response(PixelFilter filter, double offset) {
  if (filter == PixelFilter::kBox) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  const double x = offset < 0 ? -offset : offset;
  if (x >= radius_of(filter)) return 0;
  switch (filter) {
    case PixelFilter::kHamming:
      return sinc(x) * (double{0.54F} + double{0.46F} * float64::cos(x * kPi));
    case PixelFilter::kBicubic:
      return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
    case PixelFilter::kLanczos:
      return sinc(x) * sinc(x / 3);
    default:
      return 1 - x;
  }
}

// A filter over one axis. It is stretched where the axis shrinks, which is the antialiasing.
class Footprint {
 public:
  Footprint(PixelFilter filter, const ResizedAxis& axis)
      : filter_(filter),
        length_(axis.before),
        step_(static_cast<double>(axis.before) / static_cast<double>(axis.after)),
        stretch_(step_ > 1 ? step_ : 1),
        reach_(radius_of(filter) * stretch_) {}

  Index begin(Index result) const { return greater(rounded(centre(result) - reach_), 0); }
  Index end(Index result) const { return lesser(rounded(centre(result) + reach_), length_); }

  // Of the `taps` pixels from `first` on, which include all of those from `begin` up to `end`.
  void write_weights(Index result, Index first, Index taps, int32_t* weights) const {
    const Index low = begin(result);
    const Index high = end(result);
    double total = 0;
    for (Index pixel = low; pixel < high; ++pixel) total += weight(result, pixel);
    for (Index pixel = first; pixel < first + taps; ++pixel) {
      const bool counts = pixel >= low && pixel < high && total != 0;
      const double share = counts ? weight(result, pixel) / total * kOne : 0;
      weights[pixel - first] = static_cast<int32_t>(share < 0 ? share - 0.5 : share + 0.5);
    }
  }

 private:
  double centre(Index result) const { return (static_cast<double>(result) + 0.5) * step_; }
  double weight(Index result, Index pixel) const {
    return response(filter_, (static_cast<double>(pixel) - centre(result) + 0.5) * (1 / stretch_));
  }

  PixelFilter filter_;
  Index length_;
  double step_;
  double stretch_;
  double reach_;
};

// Pillow adds the step again and again, which rounds differently from multiplying it.
void pick_nearest(const ResizedAxis& axis, int32_t* firsts, int32_t* weights) {
  const double step = static_cast<double>(axis.before) / static_cast<double>(axis.after);
  double place = step / 2;
  for (Index i = 0; i < axis.first; ++i) place += step;
  for (Index i = 0; i < axis.count; ++i) {
    firsts[i] = static_cast<int32_t>(lesser(static_cast<Index>(place), axis.before - 1));
    weights[i] = kOne;
    place += step;
  }
}

}  // namespace

Status PixelWeights::compute(Heap& heap, PixelFilter filter, const ResizedAxis& axis) {
  // Every filter leaves an axis as it is when its length stays.
  const bool picks = filter == PixelFilter::kNearest || axis.before == axis.after;
  const Footprint footprint(filter, axis);
  // All results get as many taps as the widest needs, so that the kernels' loops are regular.
  Index taps = 1;
  for (Index i = axis.first; !picks && i < axis.first + axis.count; ++i) {
    taps = greater(taps, footprint.end(i) - footprint.begin(i));
  }
  EF_TRY(memory_.reserve(heap, capped_product(axis.count, taps + 1, sizeof(int32_t))));
  auto* const firsts = reinterpret_cast<int32_t*>(memory_.data());
  int32_t* const weights = firsts + axis.count;
  if (picks) {
    pick_nearest(axis, firsts, weights);
  } else {
    for (Index i = 0; i < axis.count; ++i) {
      firsts[i] = static_cast<int32_t>(lesser(footprint.begin(axis.first + i), axis.before - taps));
      footprint.write_weights(axis.first + i, firsts[i], taps, weights + i * taps);
    }
  }
  origin_ = firsts[0];
  for (Index i = 0; i < axis.count; ++i) firsts[i] -= static_cast<int32_t>(origin_);
  bank_ = {firsts, weights, taps, axis.count};
  return {};
}

}  // namespace edgeflow
