// Nested loops over several tensors at once, merged into as few as their steps allow.
#pragma once

#include "base/tensor.h"

namespace edgeflow {

template <int kTensors>
struct Loops {
  // The last two loops are rows and columns, and are always there.
  int rank = 0;
  Index sizes[kMaxRank] = {};
  Index steps[kTensors][kMaxRank] = {};

  // `steps` holds one for each axis of `shape`, which is not empty.
  void merge(const Shape& shape) {
    rank = 0;
    for (int axis = 0; axis < shape.rank; ++axis) {
      if (shape[axis] == 1) continue;
      bool joins = rank > 0;
      for (int t = 0; t < kTensors && joins; ++t)
        joins = steps[t][rank - 1] == steps[t][axis] * shape[axis];
      if (!joins) sizes[rank++] = 1;
      sizes[rank - 1] *= shape[axis];
      for (auto& tensor : steps) tensor[rank - 1] = tensor[axis];
    }
    for (; rank < 2; ++rank) {
      sizes[1] = sizes[0];
      sizes[0] = 1;
      for (auto& tensor : steps) {
        tensor[1] = tensor[0];
        tensor[0] = rank == 0;
      }
    }
  }

  Index rows() const { return sizes[rank - 2]; }
  Index columns() const { return sizes[rank - 1]; }
  Index row_step(int tensor) const { return steps[tensor][rank - 2]; }
  Index column_step(int tensor) const { return steps[tensor][rank - 1]; }

  // Covers the elements from `begin` up to `end`, in order, with blocks of whole rows or parts of
  // one: visit(offsets, first element, rows, columns).
  template <typename Visit>
  void each_block(Index begin, Index end, const Visit& visit) const {
    while (begin < end) {
      Index offsets[kTensors] = {};
      Index places[kMaxRank] = {};
      Index rest = begin;
      for (int axis = rank - 1; axis >= 0 && rest; rest /= sizes[axis--]) {
        places[axis] = rest % sizes[axis];
        for (int t = 0; t < kTensors; ++t) offsets[t] += places[axis] * steps[t][axis];
      }
      const Index width = lesser(columns() - places[rank - 1], end - begin);
      const Index height =
          width < columns() ? 1 : lesser(rows() - places[rank - 2], (end - begin) / width);
      visit(offsets, begin, height, width);
      begin += height * width;
    }
  }
};

// Shares out the elements of a flat loop, in pieces that start on a cache line.
template <typename AnOp, typename Body>
void parallel_elements(const AnOp& op, Index count, const Body& body) {
  constexpr Index kGrain = 256;
  op.parallel(divide_up(count, kGrain), [&](Index begin, Index end, int thread) {
    body(begin * kGrain, lesser(end * kGrain, count), thread);
  });
}

}  // namespace edgeflow
