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

MemoryPlanner::MemoryPlanner(const Graph& graph, char* workspace, Step* steps,
                             const ValueFacts* facts)
    : graph_(graph),
      steps_(steps),
      facts_(facts),
      blocks_(reinterpret_cast<Block*>(workspace)),
      order_(reinterpret_cast<int32_t*>(blocks_ + most_blocks(graph))),
      value_blocks_(order_ + most_blocks(graph)),
      scratch_blocks_(value_blocks_ + graph.value_count) {}

bool MemoryPlanner::is_planned(Index node) const {
  return steps_[node].stage == Stage::kRun && !steps_[node].is_control_flow();
}

int32_t MemoryPlanner::block_of(Reference reference) const {
  return reference >= first_value_ ? value_blocks_[reference] : kNone;
}

int32_t MemoryPlanner::add_block(Index bytes, Index node) {
  const auto at = static_cast<int32_t>(node + steps_[node].chain.delay);
  blocks_[block_count_] = {round_up(bytes, kCacheLine), 0, at, at, kNone, false};
  return block_count_++;
}

// On one thread the steps of a chain take turns, so one block is the scratch of them all.
int32_t MemoryPlanner::add_scratch(Index node) {
  const Step& step = steps_[node];
  const Index bytes = step.op.requests().scratch_bytes();
  const bool shares = step.chain.producer && step.op.threads() == 1;
  const int32_t block = shares ? scratch_blocks_[step.chain.producer - steps_] : kNone;
  if (block == kNone) return bytes ? add_block(bytes, node) : kNone;
  blocks_[block].bytes = greater(blocks_[block].bytes, round_up(bytes, kCacheLine));
  return block;
}

// Whether the node's chain, if it has one, lets its result go over that operand. The chain was
// linked without knowing of views, so none of its steps may read one of that tensor.
bool MemoryPlanner::chain_allows_overwriting(Index node, Index operand) const {
  const ChainLink& chain = steps_[node].chain;
  if (!chain.producer) return true;
  if (operand == 0 || operand != chain.overwritten_operand) return false;
  const Reference tensor = graph_.nodes[node].inputs[operand];
  for (const Step* step = chain.producer; step; step = step->chain.producer) {
    for (const Reference input : step->op.node().inputs) {
      if (input != tensor && block_of(input) == block_of(tensor)) return false;
    }
  }
  return true;
}

// The block of an operand that the node may compute its result 0 in, or kNone.
int32_t MemoryPlanner::block_to_overwrite(Index node) const {
  const Op& op = steps_[node].op;
  const Span<Reference> inputs = graph_.nodes[node].inputs;
  for (Index i = 0; i < inputs.size; ++i) {
    const int32_t block = op.requests().allows_in_place(i) ? block_of(inputs[i]) : kNone;
    if (block == kNone || blocks_[block].last != node) continue;
    if (!chain_allows_overwriting(node, i)) continue;
    // A view of a part of the block would be read at other places than the result is written.
    const Tensor& candidate = op.input(i);
    bool safe = candidate.bytes() == op.output().bytes() &&
                candidate.count() == op.output().count() &&
                round_up(candidate.bytes(), kCacheLine) == blocks_[block].bytes &&
                !blocks_[block].has_inner_view;
    for (Index j = 0; j < inputs.size; ++j) {
      const bool alike = inputs[j] == inputs[i] && op.requests().allows_in_place(j);
      safe &= block_of(inputs[j]) != block || alike;
    }
    if (safe) return block;
  }
  return kNone;
}

void MemoryPlanner::collect_blocks(Index first, Index end) {
  for (Index i = first; i < end; ++i) {
    const Node& node = graph_.nodes[i];
    const Step& step = steps_[i];
    const Op& op = step.op;
    const bool computed = is_planned(i) && !step.is_view();
    scratch_blocks_[i] = computed ? add_scratch(i) : kNone;
    // The ops of a chain all run when its last one does.
    for (Index j = 0; step.chain.delay && j < node.inputs.size; ++j) {
      const int32_t block = block_of(node.inputs[j]);
      const auto due = static_cast<int32_t>(i + step.chain.delay);
      if (block != kNone) blocks_[block].last = std::max(blocks_[block].last, due);
    }
    for (Index j = 0; j < node.output_count; ++j) {
      int32_t block = kNone;
      if (step.chain.delay) {
        block = add_block(capped_product(op.threads(), ring_bytes(step)), i);
      } else if (computed) {
        block = j == 0 ? block_to_overwrite(i) : kNone;
        if (block == kNone) block = add_block(op.output(j).bytes(), i);
      } else if (is_planned(i)) {
        block = block_of(node.inputs[0]);
        if (block != kNone && op.requests().view_offset > 0) blocks_[block].has_inner_view = true;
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
    Op& op = steps_[i].op;
    if (!is_planned(i) || steps_[i].is_view()) continue;
    const int32_t scratch = scratch_blocks_[i];
    op.place_scratch(arena.data() + (scratch == kNone ? 0 : blocks_[scratch].offset));
    for (Index j = 0; j < op.output_count(); ++j) {
      op.output(j).data = arena.data() + blocks_[value_blocks_[op.node().first_output + j]].offset;
    }
  }
  return {};
}

}  // namespace edgeflow
