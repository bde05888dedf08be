#include "ops/products/planar.h"

namespace edgeflow {
namespace {

// A patch of this many results fills several tiles of the kernel.
constexpr Index kPatchResults = 1024;
constexpr Index kWidestPatch = 256;

}  // namespace

bool plan_planar(const Op& op, const Window& window, Index groups, const Tensor& weights,
                 PlanarConvolution& layer) {
  const Index columns = weights.shape[3];
  layer = {window, groups, weights.shape[2], columns / groups};
  if (!layer.inputs || !op.input(0).count() || !op.kernels().planar_is_faster(layer)) return false;
  // Such narrow groups are in panels only if there is one group, and so one panel.
  layer.weight_step = weights.layout == Layout::kPlain ? columns : kPanelWidth;
  // A patch uses the whole of each cache line that it reads and writes.
  layer.patch_groups = lesser(divide_up(kPanelWidth, lesser(layer.inputs, layer.outputs)), groups);

  const auto evenly = [](Index count, Index most) {
    return divide_up(count, divide_up(count, most));
  };
  layer.patch_width = evenly(window.x.count, window.y.count > 1 ? kWidestPatch : kPatchResults);
  layer.patch_lines = evenly(window.y.count, lesser(kPatchResults / layer.patch_width,
                                                    divide_up(window.y.count, op.threads())));
  const Index most_floats = op.kernels().cache_bytes / 2 / Index{sizeof(float)};
  while (layer.scratch_floats() > most_floats) {
    // What is left of a patch should be wide, since each of its lines is copied by itself.
    const bool is_tall = 4 * layer.patch_lines > layer.patch_width;
    Index& side = is_tall && layer.patch_lines > 1 ? layer.patch_lines : layer.patch_width;
    side = divide_up(side, 2);
    if (layer.patch_lines * layer.patch_width < 4 * kPanelWidth) return false;
  }
  return true;
}

}  // namespace edgeflow
