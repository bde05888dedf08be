// Convolution with few outputs in each group, which would leave most of a product's lanes empty.
//
// Here a vector holds neighbouring pixels of one channel. A patch of the image is copied into one
// plane for each channel, the results are computed as planes too, and those are copied back. Each
// result is the same chain of multiply-adds as in the product, so the bits are the same.
#pragma once

#include "kernels/activation.h"
#include "kernels/window.h"

namespace edgeflow {

struct PlanarConvolution {
  // A tile may reach this many floats past the last result of a plane.
  static constexpr Index kOverhang = 8 * kPanelWidth;

  Window window;
  Index groups = 1;
  // Of one group.
  Index inputs = 0;
  Index outputs = 0;
  // Element (k, n) of the weights is at k * weight_step + n.
  const float* weights = nullptr;
  Index weight_step = 0;
  // A patch has up to this many groups, lines of results, and results in a line.
  Index patch_groups = 1;
  Index patch_lines = 1;
  Index patch_width = 1;

  // With a stride, each channel has a plane for every remainder of a pixel's place by that stride,
  // so that a tap reads neighbouring floats. This is the length of such a plane along one axis.
  static EF_INLINE Index reach(const WindowAxis& axis, Index windows) {
    return windows + (axis.extent() - 1) / axis.stride;
  }
  // The planes of the results have this width too, and the surplus at its end is thrown away.
  EF_INLINE Index plane_width() const { return reach(window.x, patch_width); }
  // An odd number of cache lines spreads the planes over the cache's sets.
  EF_INLINE Index plane_step() const {
    const Index floats = capped_product(reach(window.y, patch_lines), plane_width());
    return round_up(floats, kPanelWidth) | kPanelWidth;
  }
  EF_INLINE Index input_floats() const {
    return capped_product(patch_groups * inputs, window.y.stride, window.x.stride, plane_step()) +
           kOverhang;
  }
  EF_INLINE Index result_step() const { return plane_step() + kOverhang; }
  EF_INLINE Index scratch_floats() const {
    return input_floats() + capped_product(patch_groups * outputs, result_step());
  }
};

namespace EF_ISA {

// Whether it beats a product for each group.
bool planar_is_faster(const PlanarConvolution& layer);
// The lines of results from `first` to `end`, at most `patch_lines`. `out` and the residual point
// at the first of them.
void planar_lines(const PlanarConvolution& layer, const LineRing& image, Index first, Index end,
                  const Epilogue& epilogue, float* scratch, float* out);

}  // namespace EF_ISA
}  // namespace edgeflow
