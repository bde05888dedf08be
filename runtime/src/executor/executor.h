// Runs one graph: derives its shapes, plans its memory, and calls its ops.
//
// The nodes fall into segments. All shapes in a segment follow from what is known when it starts,
// so it is planned as a whole, in an arena of its own, and planned again only when that changes. A
// new segment starts after control flow, and at an op whose sizes come from data computed in this
// one.
#pragma once

#include "executor/aliasing.h"
#include "executor/session.h"
#include "executor/step.h"

namespace edgeflow {

class Executor {
 public:
  Status create(Session& session, const Graph& graph);
  bool exists() const { return graph_ != nullptr; }

  // Set every input before a run. They must stay valid while the outputs are used, and be plain
  // unless all their uses are as weights.
  Index input_count() const { return graph_->input_count; }
  const Tensor& input(Index i) const { return values_[i]; }
  void set_input(Index i, const Tensor& tensor);
  OutputAliasing& aliasing() { return aliasing_; }
  Status run() { return execute(false); }
  // Gives the outputs their types and shapes, computing as little as it can.
  Status derive_shapes() { return execute(true); }
  Index output_count() const { return graph_->outputs.size; }
  const Tensor& output(Index i) const { return *resolve(graph_->outputs[i]); }

 private:
  // A tensor that a segment's plan depends on, as it was when the plan was made. The segment is
  // planned again when its type or shape changes, or its elements if those are sizes. A cache may
  // change its length freely, unless an op reads its shape.
  struct Watch {
    const Tensor* tensor = nullptr;
    bool elements_matter = false;
    bool shape_is_read = false;
    bool is_cache = false;
    Type type = EF_FLOAT32;
    Shape shape;
    Buffer elements;
  };

  struct Segment {
    Index first_node = 0;
    Index end_node = 0;
    Index first_watch = 0;
    Index end_watch = 0;
    Buffer arena;
  };

  const Tensor* resolve(Reference reference) const;
  Status connect();
  void assign_stages();
  // Counts the segments and watches, and fills them in if they have been allocated.
  void find_segments(Index& segment_count, Index& watch_count);

  Status execute(bool shapes_only);
  Status update(Watch& watch, bool& changed);
  Status plan(Segment& segment);
  void link_chains(Index first, Index end);
  Status compute_early(Step& step);
  Status compute(Step& step);
  Status compute_observed(Index node);
  static Status blame(const Op& op, Status status);

  Session* session_ = nullptr;
  const Graph* graph_ = nullptr;
  Array<Tensor> values_;
  Array<ValueFacts> facts_;
  Array<const Tensor*> operands_;
  Array<Step> steps_;
  Array<Segment> segments_;
  Array<Watch> watches_;
  OutputAliasing aliasing_;
  // Room for the memory planner to work in.
  Buffer planning_;
  Index planned_segments_ = 0;
  bool planned_for_observer_ = false;
  // The nodes of Stage::kOnce below this index have been computed.
  Index computed_once_ = 0;
};

}  // namespace edgeflow
