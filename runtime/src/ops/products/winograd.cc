#include "ops/products/winograd.h"

namespace edgeflow {
namespace {

// Each group transforms the weights anew, which costs about as much as five more tiles would.
constexpr Index kLargestGroup = 60;
// With few channels it matters more that a group's transformed inputs and sums stay near.
constexpr Index kLargestNarrowGroup = 36;
// Groups that share their transformed weights have nothing to repay.
constexpr Index kSharingGroup = 24;

}  // namespace

Status WinogradPlan::plan(Op& op, const Window& window, Index shared_bytes) {
  for (const WindowAxis& axis : {window.y, window.x}) {
    EF_REQUIRE(axis.size == 3 && axis.stride == 1 && axis.dilation == 1 && window.channels > 0,
               "Winograd needs a plain 3x3 convolution");
  }
  layer_.window = window;
  layer_.outputs = op.output().shape[3];
  tiles_ = op.output().shape[0] * layer_.tiles_down() * layer_.tiles_across();
  const Index strips = divide_up(layer_.outputs, Winograd::kStrip);
  const Index weight_bytes =
      capped_product(strips, Winograd::kPoints * Winograd::kStrip, window.channels, sizeof(float));
  const Index largest = window.channels <= 64 ? kLargestNarrowGroup : kLargestGroup;
  // Weights that are much larger than the cache take as long to read as to transform.
  shares_weights_ = tiles_ > largest && weight_bytes <= op.kernels().cache_bytes * 5 / 4;
  Index groups = divide_up(tiles_, shares_weights_ ? kSharingGroup : largest);
  weights_at_ = round_up(shared_bytes, kCacheLine);
  if (shares_weights_) shared_bytes = weights_at_ + weight_bytes;
  if (groups > 1 || strips < op.threads()) groups = round_up(groups, op.threads());
  group_size_ = divide_up(tiles_, groups);
  const Index input_floats =
      capped_product(Winograd::kPoints, group_size_ + 1, window.channels + Winograd::kStrip);
  const Index floats = lesser(input_floats, kMaxBytes) + Winograd::work_floats(group_size_);
  return op.request_scratch(capped_product(floats + kPanelWidth, sizeof(float)), shared_bytes);
}

void WinogradPlan::run(const Op& op, const RightPanels& weights, const Epilogue& epilogue) const {
  Winograd layer = layer_;
  layer.images = op.input(0).as<float>();
  layer.weights = weights;
  layer.epilogue = epilogue;
  layer.out = op.output().as<float>();
  const Index strips = divide_up(layer.outputs, Winograd::kStrip);
  if (shares_weights_) {
    auto* transformed = reinterpret_cast<float*>(op.shared_scratch<char>() + weights_at_);
    op.parallel(strips, [&](Index strip, Index end, int /*thread*/) {
      for (; strip < end; ++strip) {
        op.kernels().winograd_weights(layer, strip * Winograd::kStrip,
                                      transformed + strip * layer.transformed_strip_floats());
      }
    });
    layer.transformed = transformed;
  }
  // A thread's scratch starts with the number of the group whose inputs it holds.
  for (int thread = 0; thread < op.threads(); ++thread) *op.scratch<Index>(thread) = -1;
  op.parallel(divide_up(tiles_, group_size_) * strips, [&](Index begin, Index end, int thread) {
    Index& held = *op.scratch<Index>(thread);
    float* work = op.scratch<float>(thread) + kPanelWidth;
    float* inputs = work + Winograd::work_floats(group_size_);
    for (Index at = begin; at < end; ++at) {
      const Index group = at / strips;
      const Index first = group * group_size_;
      const Index tiles = lesser(group_size_, tiles_ - first);
      if (held != group) op.kernels().winograd_inputs(layer, first, tiles, inputs);
      held = group;
      op.kernels().winograd_strip(layer, first, tiles, at % strips * Winograd::kStrip, inputs,
                                  work);
    }
  });
}

}  // namespace edgeflow
