#include "executor/memory_planner.h"

#include <algorithm>

#include "executor/line_chain.h"

namespace edgeflow {
namespace {

Index most_blocks(const Graph& graph) { return graph.value_count + graph.nodes.size(); }

}  // namespace

Index MemoryPlanner::workspace_bytes(const Graph& graph) {
  return capped_product(most_blocks(graph), sizeof(Block) + 2 * sizeof(int32_t));
}

MemoryPlanner::MemoryPlanner(const Graph& graph, char* workspace, Op* ops, const Stage* stages,
                             const ValueFacts* facts)
    : graph_(graph),
      ops_(ops),
      stages_(stages),
      facts_(facts),
      blocks_(reinterpret_cast<Block*>(workspace)),
      order_(reinterpret_cast<int32_t*>(blocks_ + most_blocks(graph))),
      value_blocks_(order_ + most_blocks(graph)),
      scratch_blocks_(value_blocks_ + graph.value_count) {}

bool MemoryPlanner::is_planned(Index node) const {
  return stages_[node] == Stage::kRun && graph_.nodes[node].op->kind != OpDefinition::kControl;
}

int32_t MemoryPlanner::block_of(Reference reference) const {
  return reference >= first_value_ ? value_blocks_[reference] : kNone;
}

int32_t MemoryPlanner::add_block(Index bytes, Index node) {
  const auto at = static_cast<int32_t>(node + ops_[node].lines_.later);
  blocks_[block_count_] = {round_up(bytes, kCacheLine), 0, at, at, kNone};
  return block_count_++;
}

int32_t MemoryPlanner::block_to_overwrite(Index node) const {
  const Op& op = ops_[node];
  const Span<Reference> inputs = graph_.nodes[node].inputs;
  for (Index i = 0; i < lesser(inputs.size, 32); ++i) {
    const int32_t block = (op.in_place_ >> i) & 1 ? block_of(inputs[i]) : kNone;
    if (block == kNone || blocks_[block].last != node) continue;
    // A view of a part of the block would be read at other places than the result is written.
    const Tensor& candidate = op.input(i);
    bool safe = candidate.bytes() == op.output().bytes() &&
                candidate.count() == op.output().count() &&
                round_up(candidate.bytes(), kCacheLine) == blocks_[block].bytes &&
                blocks_[block].offset == 0;
    for (Index j = 0; j < inputs.size; ++j) {
      const bool alike = j < 32 && inputs[j] == inputs[i] && ((op.in_place_ >> j) & 1);
      safe &= block_of(inputs[j]) != block || alike;
    }
    if (safe) return block;
  }
  return kNone;
}

void MemoryPlanner::collect_blocks(Index first, Index end) {
  for (Index i = first; i < end; ++i) {
    const Node& node = graph_.nodes[i];
    const Op& op = ops_[i];
    const bool computed = is_planned(i) && op.view_offset_ < 0;
    scratch_blocks_[i] = computed && op.scratch_bytes() ? add_block(op.scratch_bytes(), i) : kNone;
    // The ops of a chain all run when its last one does.
    for (Index j = 0; op.lines_.later && j < node.inputs.size; ++j) {
      const int32_t block = block_of(node.inputs[j]);
      const auto due = static_cast<int32_t>(i + op.lines_.later);
      if (block != kNone) blocks_[block].last = std::max(blocks_[block].last, due);
    }
    for (Index j = 0; j < node.output_count; ++j) {
      int32_t block = kNone;
      if (op.lines_.later) {
        block = add_block(capped_product(op.threads(), LineChain::ring_bytes(op)), i);
      } else if (computed) {
        block = j == 0 && !op.lines_.earlier ? block_to_overwrite(i) : kNone;
        if (block == kNone) block = add_block(op.output(j).bytes(), i);
      } else if (is_planned(i)) {
        block = block_of(node.inputs[0]);
        // Until blocks are placed, an offset marks one that has a view which starts inside it.
        if (block != kNone && op.view_offset_ > 0) blocks_[block].offset = 1;
      }
      value_blocks_[node.first_output + j] = block;
      if (block == kNone) continue;
      blocks_[block].last = std::max(blocks_[block].last, facts_[node.first_output + j].last_use);
    }
  }
}

void MemoryPlanner::sort_by_size() {
  for (int32_t i = 0; i < block_count_; ++i) order_[i] = i;
  const auto before = [this](int32_t a, int32_t b) {
    return blocks_[a].bytes != blocks_[b].bytes ? blocks_[a].bytes > blocks_[b].bytes : a < b;
  };
  std::make_heap(order_, order_ + block_count_, before);
  std::sort_heap(order_, order_ + block_count_, before);
}

// Largest first, each into the smallest gap among the blocks that live at the same time.
Index MemoryPlanner::place_blocks() {
  Index total = 0;
  int32_t lowest = kNone;
  for (int32_t i = 0; i < block_count_ && total <= kMaxBytes; ++i) {
    Block& block = blocks_[order_[i]];
    Index free_from = 0;
    Index best_gap = -1;
    for (int32_t at = lowest; at != kNone; at = blocks_[at].next_by_offset) {
      const Block& other = blocks_[at];
      if (other.last < block.first || other.first > block.last) continue;
      const Index gap = other.offset - free_from;
      if (gap >= block.bytes && (best_gap < 0 || gap < best_gap)) {
        best_gap = gap;
        block.offset = free_from;
      }
      free_from = greater(free_from, other.offset + other.bytes);
    }
    if (best_gap < 0) block.offset = free_from;
    if (block.bytes > kMaxBytes - block.offset) return kMaxBytes + 1;
    total = greater(total, block.offset + block.bytes);

    int32_t* link = &lowest;
    while (*link != kNone && blocks_[*link].offset < block.offset) {
      link = &blocks_[*link].next_by_offset;
    }
    block.next_by_offset = *link;
    *link = order_[i];
  }
  return total;
}

Status MemoryPlanner::plan(Index first, Index end, Heap& heap, Buffer& arena) {
  if (first == end) return {};
  first_value_ = graph_.nodes[first].first_output;
  collect_blocks(first, end);
  sort_by_size();
  EF_TRY(arena.reserve(heap, place_blocks()));
  for (Index i = first; i < end; ++i) {
    Op& op = ops_[i];
    if (!is_planned(i) || op.view_offset_ >= 0) continue;
    const int32_t scratch = scratch_blocks_[i];
    op.scratch_ = arena.data() + (scratch == kNone ? 0 : blocks_[scratch].offset);
    for (Index j = 0; j < op.output_count(); ++j) {
      op.output(j).data = arena.data() + blocks_[value_blocks_[op.node().first_output + j]].offset;
    }
  }
  return {};
}

}  // namespace edgeflow
