// Depthwise convolution. Each result starts from the bias and takes its taps row by row. Rows of
// padding are skipped, and columns of padding are multiplied as zeros.
#pragma once

#include "kernels/activation.h"
#include "kernels/window.h"

namespace edgeflow {

namespace EF_ISA {

// The lines of results from `first` to `end`, in the channels from `first_channel` to
// `end_channel`. `out` and the residual point at the start of the first line. Weights are [taps,
// channels].
void depthwise_lines(const Window& window, const LineRing& image, Index first, Index end,
                     Index first_channel, Index end_channel, const float* weights,
                     const Epilogue& epilogue, float* out);

}  // namespace EF_ISA
}  // namespace edgeflow
