// Depthwise convolution. Each result starts from the bias and takes its taps row by row. Rows of
// padding are skipped, and columns of padding are multiplied as zeros.
#pragma once

#include "kernels/activation.h"
#include "kernels/window.h"

namespace edgeflow {

EF_DECLARE_KERNELS(
    // One line of results. `out` and the residual point at that line, and `top` at the image's line
    // under the window's first tap that is not padding. Weights are [taps, channels].
    void depthwise_line(const Window& window, Index line, const float* top, const float* weights,
                        const Epilogue& epilogue, float* out);)

}  // namespace edgeflow
