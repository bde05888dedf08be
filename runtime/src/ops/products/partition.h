// The one loop that cuts the results of a product or a convolution into blocks, and shares those
// among threads. Float, integer and compressed kernels all run in it, and so do line chains.
//
// The results are [images, lines, pixels, columns]. A matrix counts as one image whose lines are
// its rows. A block is a band of lines by a strip of columns, and its size changes no result:
//
//                 strip 0     strip 1
//               +-----------+-----------+
//       band 0  |  task 0   |  task 1   |    A thread takes a range of tasks. Neighbouring
//               +-----------+-----------+    tasks in that range are joined into one block.
//       band 1  |  task 2   |  task 3   |
//               +-----------+-----------+
#pragma once

#include "ops/op.h"

namespace edgeflow {

// `out` points at the first column of the band's first line.
struct Block : LineBand {
  Index first_column;
  Index end_column;
};

class Partition {
 public:
  Partition() = default;
  // One strip, and bands of one line that join freely. `line_bytes` is that of the results.
  Partition(Index images, Index lines, Index columns, Index line_bytes);
  // The same, for a batch of channels-last images.
  explicit Partition(const Tensor& images);

  // Bands of this many lines. A block joins at most `most_joined` of them.
  void cut_bands(Index lines, Index most_joined = kMaxBytes);
  // Bands of up to `most_lines` that are never joined, in a number that `threads` share evenly.
  void cut_even_bands(Index most_lines, Index threads);
  void cut_strips(Index columns);

  Index band_lines() const { return band_lines_; }
  Index bands_in_image() const { return bands_; }

  // Calls compute(block) on the op's threads, for blocks that cover the results at `out`.
  template <typename Compute>
  void run(const Op& op, void* out, const Compute& compute) const {
    op.parallel(images_ * bands_ * strips_, [&](Index task, Index end, int thread) {
      while (task < end) compute(take_block(task, end, out, thread));
    });
  }

 private:
  // The largest block that starts at `task` and ends by `end`. Moves `task` past it.
  Block take_block(Index& task, Index end, void* out, int thread) const;

  Index images_ = 0;
  Index lines_ = 0;
  Index columns_ = 0;
  Index line_bytes_ = 0;
  Index band_lines_ = 1;
  Index bands_ = 0;
  Index most_joined_ = kMaxBytes;
  Index strip_columns_ = 0;
  Index strips_ = 1;
};

// How the threads share a product of `rows` by `columns`, whose kernel has this tile.
struct Sharing {
  Sharing(Tile tile, Index rows, Index columns, Index threads);

  // Threads share out the larger operand, and each reads all of the smaller.
  bool by_columns;
  // Bands and strips that are multiples of these waste no part of a tile.
  Index row_grain;
  Index column_grain;
  // The column grain, or less if the threads would get unequal numbers of such strips.
  Index strip_columns;
};

// One image of operand 0, as a ring that holds all its lines.
LineRing whole_image(const Op& op, Index image);

// Computes an op's whole result through the function that it gave to `offer_lines`.
void run_offered_lines(const Op& op);

}  // namespace edgeflow
