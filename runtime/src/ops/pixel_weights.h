// The weights with which one axis of an image is resized.
#pragma once

#include "base/enums_generated.h"
#include "kernels/integer/pixels.h"
#include "platform/heap.h"

namespace edgeflow {

// An axis of `before` pixels becomes one of `after`, of which `count` from `first` on are wanted.
struct ResizedAxis {
  Index before;
  Index after;
  Index first;
  Index count;
};

class PixelWeights {
 public:
  Status compute(Heap& heap, PixelFilter filter, const ResizedAxis& axis);

  // Its places count from `origin`, which is the first pixel that is read.
  const PixelFilterBank& bank() const { return bank_; }
  Index origin() const { return origin_; }
  // How many pixels are read.
  Index span() const { return bank_.reach(bank_.results); }

 private:
  Buffer memory_;
  PixelFilterBank bank_ = {};
  Index origin_ = 0;
};

}  // namespace edgeflow
