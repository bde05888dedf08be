#include "kernels/planar.h"

#include "kernels/movement.h"
#include "simd/simd.h"

namespace edgeflow::EF_ISA {
namespace {

constexpr int kMostOutputs = 4;

// Some windows of the image, and what lies in memory for them.
struct Patch {
  Index first_line;
  Index lines;
  Index first_column;
  Index columns;
  float* inputs;
  float* results;
};

// Copies `channels` from `channel` on. The places of the padding are left as they are.
void copy_into_planes(const PlanarConvolution& layer, const Patch& patch, const LineRing& image,
                      Index channel, Index channels) {
  const Window& window = layer.window;
  const WindowAxis& x = window.x;
  const WindowAxis& y = window.y;
  const Index plane_step = layer.plane_step();
  const Index phase_step = layer.patch_groups * layer.inputs * plane_step;
  const Index top = y.start(patch.first_line);
  const Index bottom = lesser(top + y.span(patch.lines), y.length);
  const Index right = lesser(x.start(patch.first_column) + x.span(patch.columns), x.length);
  for (Index phase = 0; phase < x.stride; ++phase) {
    const Index left = x.start(patch.first_column) + phase;
    const Index skipped = divide_up(greater(-left, 0), x.stride);
    const Index first = left + skipped * x.stride;
    if (first >= right) continue;
    const Index pixels = divide_up(right - first, x.stride);
    for (Index line = greater(top, 0); line < bottom; ++line) {
      const float* from = static_cast<const float*>(image.data) +
                          image.slot(line) * window.line_size() + first * window.channels + channel;
      float* to = patch.inputs + ((line - top) % y.stride * x.stride + phase) * phase_step +
                  (line - top) / y.stride * layer.plane_width() + skipped;
      transpose_words(from, x.stride * window.channels, to, plane_step, pixels, channels);
    }
  }
}

// Steps from tap to tap along one axis, through the planes of its phases.
class TapCursor {
 public:
  EF_INLINE TapCursor(const WindowAxis& axis, Index place_step, Index phase_step)
      : stride_(axis.stride),
        phases_ahead_(axis.dilation % axis.stride),
        step_(axis.dilation / axis.stride * place_step + phases_ahead_ * phase_step),
        carry_(place_step - axis.stride * phase_step) {}

  EF_INLINE Index offset() const { return offset_; }
  EF_INLINE void advance() {
    offset_ += step_;
    phase_ += phases_ahead_;
    if (phase_ < stride_) return;
    phase_ -= stride_;
    offset_ += carry_;
  }

 private:
  Index stride_;
  Index phases_ahead_;
  Index step_;
  Index carry_;
  Index phase_ = 0;
  Index offset_ = 0;
};

// Computes the first `count` places of kOutputs planes of one group.
template <int kOutputs>
void convolve_planes(const PlanarConvolution& layer, const float* planes, const float* weights,
                     const float* bias, Index count, float* results) {
  constexpr int kVectors = lesser(12 / kOutputs, 8);
  static_assert(Index{kVectors} * kWidth <= PlanarConvolution::kOverhang);
  const Window& window = layer.window;
  const Index plane_step = layer.plane_step();
  const Index result_step = layer.result_step();
  const Index weight_step = layer.weight_step;
  const Index phase_step = layer.patch_groups * layer.inputs * plane_step;
  const TapCursor first_row(window.y, layer.plane_width(), window.x.stride * phase_step);
  const TapCursor first_column(window.x, 1, phase_step);
  for (Index place = 0; place < count; place += Index{kVectors} * kWidth) {
    F sums[kOutputs][kVectors];
    EF_UNROLL for (int n = 0; n < kOutputs; ++n) {
      EF_UNROLL for (F& sum : sums[n]) sum = bias ? splat(bias[n]) : zero();
    }
    const float* weight = weights;
    TapCursor row = first_row;
    for (Index y = 0; y < window.y.size; ++y, row.advance()) {
      TapCursor column = first_column;
      for (Index x = 0; x < window.x.size; ++x, column.advance()) {
        const float* from = planes + place + row.offset() + column.offset();
        for (Index left = layer.inputs; left > 0;
             --left, from += plane_step, weight += weight_step) {
          F factors[kOutputs];
          F pixels[kVectors];
          // The registers have room for the shorter side only, beside the sums.
          EF_UNROLL for (int i = 0; i < kOutputs * kVectors; ++i) {
            const int n = kOutputs < kVectors ? i % kOutputs : i / kVectors;
            const int v = kOutputs < kVectors ? i / kOutputs : i % kVectors;
            if (v == 0) factors[n] = splat(weight[n]);
            if (n == 0) pixels[v] = load(from + v * kWidth);
            sums[n][v] = fma(pixels[v], factors[n], sums[n][v]);
          }
        }
      }
    }
    EF_UNROLL for (int i = 0; i < kOutputs * kVectors; ++i) {
      store(results + i / kVectors * result_step + place + i % kVectors * kWidth,
            sums[i / kVectors][i % kVectors]);
    }
  }
}

// `out` points at the patch's first line.
void convolve_groups(const PlanarConvolution& layer, const Patch& patch, Index first_group,
                     Index groups, const float* bias, float* out) {
  constexpr decltype(&convolve_planes<1>) kKernels[kMostOutputs] = {
      convolve_planes<1>, convolve_planes<2>, convolve_planes<3>, convolve_planes<4>};
  const Index count = (patch.lines - 1) * layer.plane_width() + patch.columns;
  const Index first_output = first_group * layer.outputs;
  for (Index group = 0; group < groups; ++group) {
    const float* planes = patch.inputs + group * layer.inputs * layer.plane_step();
    for (Index n = 0; n < layer.outputs; n += kMostOutputs) {
      const Index plane = group * layer.outputs + n;
      const Index output = first_output + plane;
      kKernels[lesser(layer.outputs - n, kMostOutputs) - 1](
          layer, planes, layer.weights + output, bias ? bias + output : nullptr, count,
          patch.results + plane * layer.result_step());
    }
  }
  const Index pixel = layer.groups * layer.outputs;
  for (Index line = 0; line < patch.lines; ++line) {
    float* to = out + (line * layer.window.x.count + patch.first_column) * pixel + first_output;
    transpose_words(patch.results + line * layer.plane_width(), layer.result_step(), to, pixel,
                    groups * layer.outputs, patch.columns);
  }
}

}  // namespace

bool planar_is_faster(const PlanarConvolution& layer) {
  const Window& window = layer.window;
  if (!tuning::kSpecializes || layer.outputs > kWidth || layer.outputs >= kPanelWidth) return false;
  const auto real = [](Index count) { return static_cast<float>(count); };
  // These costs are in multiply-adds, for one group and one vector of pixels, as measured on AVX2.
  const float depth = real(window.taps()) * real(layer.inputs);
  const float product = depth * kWidth * (layer.groups > 1 ? 1.8F : 1.25F);
  const Index places = window.y.count * PlanarConvolution::reach(window.x, window.x.count);
  const float surplus =
      real(round_up(places, Index{3} * kWidth)) / real(window.y.count * window.x.count);
  const float sums = 1.2F * surplus * depth * real(greater(layer.outputs, 2));
  const auto squares = [&](Index channels) {
    return real(divide_up(layer.groups * channels, kWidth)) / real(layer.groups);
  };
  const float copied = real(window.y.stride) * real(window.x.stride) * squares(layer.inputs) +
                       squares(layer.outputs);
  return sums + copied * 0.75F * kWidth * kWidth < product;
}

void planar_lines(const PlanarConvolution& layer, const LineRing& image, Index first, Index end,
                  const Epilogue& epilogue, float* scratch, float* out) {
  if (!tuning::kSpecializes) return;
  const Index width = layer.window.x.count;
  Patch patch = {first, end - first, 0, 0, scratch, scratch + layer.input_floats()};
  for (; patch.first_column < width; patch.first_column += patch.columns) {
    patch.columns = lesser(width - patch.first_column, layer.patch_width);
    std::memset(patch.inputs, 0, layer.input_floats() * sizeof(float));
    for (Index group = 0; group < layer.groups; group += layer.patch_groups) {
      const Index groups = lesser(layer.groups - group, layer.patch_groups);
      copy_into_planes(layer, patch, image, group * layer.inputs, groups * layer.inputs);
      convolve_groups(layer, patch, group, groups, epilogue.bias, out);
    }
  }
  const Index count = patch.lines * width * layer.groups * layer.outputs;
  if (const float* residual = epilogue.residual) {
    each_vector(count, [=](Index i, auto lanes) EF_LAMBDA {
      lanes.store(out + i, lanes.load(out + i) + lanes.load(residual + i));
    });
  }
  if (epilogue.activation.kind != ActivationKind::kNone) {
    activate(epilogue.activation, out, out, 1, count, 0);
  }
}

}  // namespace edgeflow::EF_ISA
