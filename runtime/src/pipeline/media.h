// Brings a caller's pixels and sound into the one form that a pipeline's signature takes.
#pragma once

#include "base/span.h"
#include "base/tensor.h"
#include "platform/heap.h"

namespace edgeflow::pipeline {

// Each checks its input. The result is the caller's own data if that has the form already, and
// otherwise a copy in `room`.

// uint8 [height, width, 3]. Grey is repeated, and alpha is dropped.
Status as_rgb(const ef_image& image, Heap& heap, Buffer& room, Tensor& pixels);
// The mean of the channels.
Status as_mono(const ef_audio& audio, Heap& heap, Buffer& room, Span<float>& samples);

}  // namespace edgeflow::pipeline
