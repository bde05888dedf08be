#include "model/mapped_weights.h"

#include "model/container.h"
#include "ops/op.h"
#include "platform/cpu.h"

namespace edgeflow {
namespace {

// The system may map a file in huge pages of this size, so pieces start at multiples of it.
constexpr Index kPieceBytes = Index{2} << 20;

// The pieces of memory that the weights lie in.
class Pieces {
 public:
  explicit Pieces(Span<uint8_t> weights)
      : weights_(weights),
        before_(static_cast<Index>(reinterpret_cast<uintptr_t>(weights.data) % kPieceBytes)) {}

  Index count() const { return holding(weights_.data + weights_.size - 1) + 1; }
  Index holding(const uint8_t* byte) const {
    return (byte - weights_.data + before_) / kPieceBytes;
  }
  Span<uint8_t> operator[](Index piece) const {
    const Index first = greater(piece * kPieceBytes - before_, 0);
    return {weights_.data + first,
            lesser((piece + 1) * kPieceBytes - before_, weights_.size) - first};
  }

 private:
  Span<uint8_t> weights_;
  Index before_;
};

void mark_pieces_read_in_full(const Model& model, const Node& node, const Pieces& pieces,
                              Array<bool>& marks) {
  if (node.op->kind == OpDefinition::kLookup) return;
  for (const Reference input : node.inputs) {
    if (input >= 0 || input == kAbsent) continue;
    const Tensor& constant = model.constants[constant_index(input)];
    const auto* start = constant.as<uint8_t>();
    const Index last = pieces.holding(start + stored_bytes(constant));
    for (Index piece = pieces.holding(start); piece <= last; ++piece) marks[piece] = true;
  }
}

}  // namespace

Status open_mapped_weights(const Model& model, bool check_weights) {
  const Pieces pieces(model.weights);
  Heap heap;
  Array<bool> read_in_full;
  EF_TRY(read_in_full.create(heap, pieces.count()));
  for (const Graph& graph : model.graphs) {
    for (const Node& node : graph.nodes)
      mark_pieces_read_in_full(model, node, pieces, read_in_full);
  }
  uint32_t crc = 0;
  for (Index i = 0; i < pieces.count(); ++i) {
    const Span<uint8_t> piece = pieces[i];
    if (check_weights) crc = extend_crc32c(crc, piece.data, piece.size);
    if (!read_in_full[i]) platform::drop_pages(piece.data, piece.size);
  }
  return !check_weights || crc == model.weights_crc ? Status{} : damaged_weights();
}

}  // namespace edgeflow
