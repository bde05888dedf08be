// What all the graphs of one interpreter share.
#pragma once

#include <atomic>

#include "model/model.h"
#include "ops/op.h"

namespace edgeflow {

struct Session : Resources {
  Session(const Model& model, Heap& heap, int threads) : Resources(heap, threads), model(model) {}

  const Model& model;

  std::atomic<bool> cancelled{false};
  void (*poll)(void*) = nullptr;
  void* poll_context = nullptr;
  float cost_since_poll = 0;
  void (*observe)(void*, const ef_node_report*) = nullptr;
  void* observe_context = nullptr;
  // How many subgraphs are running inside one another, and how many have been set up.
  int depth = 0;
  Index subgraphs = 0;

  // Counts work in ThreadPool's unit, and fails if the run has been cancelled.
  Status advance(float cost) {
    constexpr float kLeastCost = 4e3F;
#if defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
    constexpr float kCostBetweenPolls = 4e6F;
#else
    constexpr float kCostBetweenPolls = 2e9F;
#endif
    cost_since_poll += cost + kLeastCost;
    if (cost_since_poll > kCostBetweenPolls) {
      cost_since_poll = 0;
      if (poll) poll(poll_context);
    }
    if (cancelled.load(std::memory_order_relaxed))
      return fail(EF_CANCELLED, "the run was cancelled");
    return {};
  }
};

}  // namespace edgeflow
