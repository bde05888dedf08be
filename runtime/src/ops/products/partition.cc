#include "ops/products/partition.h"

namespace edgeflow {

Partition::Partition(Index images, Index lines, Index columns, Index line_bytes)
    : images_(images),
      lines_(lines),
      columns_(columns),
      line_bytes_(line_bytes),
      bands_(lines),
      strip_columns_(columns) {}

Partition::Partition(const Tensor& images)
    : Partition(images.shape[0], images.shape[1], images.shape[3],
                images.shape.product(2, 4) * size_of(images.type)) {}

Partition Partition::in_strips(Index rows, Index columns, Index strip_columns) {
  Partition partition = in_bands(rows, columns, rows);
  partition.cut_strips(strip_columns);
  return partition;
}

Partition Partition::in_bands(Index rows, Index columns, Index band_rows) {
  Partition partition(1, rows, columns, 0);
  partition.cut_bands(band_rows);
  return partition;
}

void Partition::cut_bands(Index lines, Index most_joined) {
  band_lines_ = greater(lines, 1);
  bands_ = divide_up(lines_, band_lines_);
  most_joined_ = most_joined;
}

void Partition::cut_even_bands(Index most_lines, Index threads) {
  Index bands = divide_up(lines_, greater(most_lines, 1));
  if (images_ % threads) bands = round_up(bands, threads);
  cut_bands(divide_up(lines_, bands), 1);
}

void Partition::cut_strips(Index columns) {
  strip_columns_ = columns;
  strips_ = divide_up(columns_, columns);
}

Block Partition::take_block(Index& task, Index end, void* out, int thread) const {
  Index image = 0;
  Index band = 0;
  Index strip = 0;
  // A small product is one block, and would feel these divisions.
  if (task > 0) {
    strip = task % strips_;
    band = task / strips_ % bands_;
    image = task / strips_ / bands_;
  }
  const Index strips = lesser(strips_ - strip, end - task);
  const Index bands = strips_ > 1 ? 1 : lesser(lesser(bands_ - band, end - task), most_joined_);
  task += bands * strips;

  const Index first_line = band * band_lines_;
  const Index end_line = lesser(first_line + bands * band_lines_, lines_);
  char* lines = static_cast<char*>(out) + (image * lines_ + first_line) * line_bytes_;
  return {{image, first_line, end_line, lines, thread},
          strip * strip_columns_,
          lesser((strip + strips) * strip_columns_, columns_)};
}

Sharing::Sharing(Tile tile, Index rows, Index columns, Index threads)
    : row_grain(round_up(kRowGrain, tile.rows)),
      column_grain(round_up(kColumnGrain, tile.columns)) {
  constexpr Index kNarrowStrip = 2 * kPanelWidth;
  by_columns = columns > rows && columns >= kNarrowStrip * threads;
  const Index strips = divide_up(columns, column_grain);
  const bool shares_evenly = strips % threads == 0 || strips >= 8 * threads;
  strip_columns = shares_evenly ? column_grain : kNarrowStrip;
}

bool suits_bands_of_lines(const Window& window, const Tensor& weights) {
  constexpr Index kMostWeights = Index{32} * 1024;
  constexpr Index kFewestLines = 8;
  return weights.count() <= kMostWeights && window.y.count >= kFewestLines;
}

bool has_large_images(const Op& op) {
  const Tensor& x = op.input(0);
  const Index smallest = op.kernels().saves_memory ? 0 : kSmallestChainedTensor;
  return x.shape.rank == 4 && x.count() > 0 && greater(x.bytes(), op.output().bytes()) > smallest;
}

LineRing whole_image(const Op& op, Index image) {
  const Tensor& x = op.input(0);
  return {x.as<char>() + image * x.shape.product(1, 4) * size_of(x.type), 0, x.shape[1]};
}

void run_offered_lines(const Op& op) {
  Partition(op.output()).run(op, [&](const Block& block) {
    op.requests().run_lines(op, whole_image(op, block.image), block);
  });
}

}  // namespace edgeflow
