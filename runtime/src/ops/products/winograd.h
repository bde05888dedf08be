// Sharing a Winograd convolution among threads, in groups of tiles that fit the cache.
#pragma once

#include "kernels/winograd.h"
#include "ops/op.h"

namespace edgeflow {

class WinogradPlan {
 public:
  // Requests the op's scratch, with `shared_bytes` for the caller.
  Status plan(Op& op, const Window& window, Index shared_bytes);
  void run(const Op& op, const RightPanels& weights, const Epilogue& epilogue) const;

 private:
  Winograd layer_;
  Index tiles_ = 0;
  Index group_size_ = 0;
  // Where the transformed weights are in the shared scratch, if they are made once for all groups.
  bool shares_weights_ = false;
  Index weights_at_ = 0;
};

}  // namespace edgeflow
