// A model's pipeline, checked: which signature does the whole task, what it takes and what it
// gives.
#pragma once

#include "model/model.h"

namespace edgeflow {

struct PipelineTable {
  // EF_NO_MEDIUM and EF_NO_ANSWER where the model has no pipeline.
  ef_medium medium = EF_NO_MEDIUM;
  ef_answer answer = EF_NO_ANSWER;
  Index signature = 0;
};

// The places of a pipeline's results among its signature's outputs.
struct DetectionOutput {
  enum { kClasses, kScores, kBoxes };
};

// It allocates nothing. Loading leaves this to its callers, so that firmware with no pipeline holds
// none of this code.
Status read_pipeline_table(const Model& model, PipelineTable& pipeline);

}  // namespace edgeflow
