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

  Index lines() const { return end - first; }
};

class Partition {
 public:
  Partition() = default;
  // One strip, and bands of one line that join freely. `line_bytes` is that of the results.
  Partition(Index images, Index lines, Index columns, Index line_bytes);
  // The same, for a batch of channels-last images.
  explicit Partition(const Tensor& images);
  // A matrix in strips of all its rows, or in bands of all its columns. It need not be the op's
  // whole result, so a block's `out` means nothing.
  static Partition in_strips(Index rows, Index columns, Index strip_columns);
  static Partition in_bands(Index rows, Index columns, Index band_rows);

  // Bands of this many lines. A block joins at most `most_joined` of them.
  void cut_bands(Index lines, Index most_joined = kMaxBytes);
  // Bands of up to `most_lines` that are never joined, in a number that `threads` share evenly.
  void cut_even_bands(Index most_lines, Index threads);
  void cut_strips(Index columns);

  Index band_lines() const { return band_lines_; }
  Index bands_in_image() const { return bands_; }

  // Calls compute(block) on the op's threads, for blocks that cover its results.
  template <typename Compute>
  void run(const Op& op, const Compute& compute) const {
    void* const out = op.output().data;
    op.parallel(images_ * bands_ * strips_, [&](Index task, Index end, int thread) {
      while (task < end) compute(take_block(task, end, out, thread));
    });
  }

  // A line chain asks for any band. This calls compute(block) on the chain's thread, for blocks of
  // all the columns that cover that band, and are no taller than this partition's own bands.
  template <typename Compute>
  void run_band(const LineBand& band, const Compute& compute) const {
    Block block = {band, 0, columns_};
    for (; block.first < band.end; block.first = block.end) {
      block.end = lesser(block.first + band_lines_, band.end);
      block.out = static_cast<char*>(band.out) + (block.first - band.first) * line_bytes_;
      compute(block);
    }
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

// A smaller tensor stays in the L2 cache as it is, so a line chain does not cut it into bands.
constexpr Index kSmallestChainedTensor = Index{128} * 1024;

// Whether a convolution runs well a few lines at a time. Each band passes all the weights again,
// and there must be enough lines to share out.
bool suits_bands_of_lines(const Window& window, const Tensor& weights);
// Whether the op's operand 0 or its result is a batch of images that a line chain would cut.
bool has_large_images(const Op& op);

// One image of operand 0, as a ring that holds all its lines.
LineRing whole_image(const Op& op, Index image);

// Computes an op's whole result through the function that it gave to `offer_lines`.
void run_offered_lines(const Op& op);

}  // namespace edgeflow
