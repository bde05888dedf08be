#include "model/pipeline_table.h"

#include <cstring>

#include "model/fields.h"
#include "model/labels.h"

namespace edgeflow {
namespace {

using Table = FlatBuffer::Table;

// The schema's enums start at 0, and those of edgeflow.h at 1.
constexpr int kMediumCount = EF_AUDIO;
constexpr int kAnswerCount = EF_TRANSCRIPT;
constexpr Index kFree = -1;

Status require(bool condition, const char* what) {
  if (condition) return {};
  return fail(EF_BAD_MODEL, "the file is damaged: its pipeline's {} is not valid", what);
}

// A port that a pipeline must have. A size that is free here may be fixed in the file.
struct Expected {
  const char* name;
  Type type;
  Shape shape;
};

bool matches(const Port& port, const Expected& expected) {
  if (std::strcmp(port.name, expected.name) != 0 || port.type != expected.type ||
      port.shape.rank != expected.shape.rank) {
    return false;
  }
  for (int axis = 0; axis < port.shape.rank; ++axis) {
    if (expected.shape[axis] != kFree && expected.shape[axis] != port.shape[axis]) return false;
  }
  return true;
}

bool ports_are(const Array<Port>& ports, std::initializer_list<Expected> list) {
  if (ports.size() != static_cast<Index>(list.size())) return false;
  const Port* port = ports.begin();
  for (const Expected& expected : list) {
    if (!matches(*port++, expected)) return false;
  }
  return true;
}

bool takes(const Array<Port>& inputs, ef_medium medium) {
  if (medium == EF_IMAGE) return ports_are(inputs, {{"pixels", EF_UINT8, {kFree, kFree, 3}}});
  if (medium == EF_TEXT) return ports_are(inputs, {{"ids", EF_INT32, {kFree}}});
  return ports_are(inputs, {{"samples", EF_FLOAT32, {kFree}}, {"sample_rate", EF_INT32, {}}});
}

bool gives(const Array<Port>& outputs, ef_answer answer) {
  if (answer == EF_CLASSES) return ports_are(outputs, {{"scores", EF_FLOAT32, {kFree}}});
  if (answer == EF_DETECTIONS) {
    return ports_are(outputs, {{"classes", EF_INT32, {kFree}},
                               {"scores", EF_FLOAT32, {kFree}},
                               {"boxes", EF_FLOAT32, {kFree, 4}}});
  }
  if (answer == EF_VALUES) return outputs.size() == 1 && outputs[0].type == EF_FLOAT32;
  return true;
}

Status check(const Model& model, const PipelineTable& pipeline) {
  const Signature& signature = model.signatures[pipeline.signature];
  EF_TRY(require(takes(signature.inputs, pipeline.medium), "list of inputs"));
  EF_TRY(require(gives(signature.outputs, pipeline.answer), "list of outputs"));
  EF_TRY(require(pipeline.answer != EF_TRANSCRIPT || pipeline.medium == EF_AUDIO, "answer"));
  Span<uint8_t> text_tables;
  EF_TRY(find_text_tables(model, text_tables));
  EF_TRY(require(pipeline.medium != EF_TEXT || text_tables.size, "tokenizer"));
  if (pipeline.answer != EF_CLASSES) return {};
  const Index classes = signature.outputs[0].shape[0];
  const Index labels = label_count(model);
  return require(!labels || classes == kFree || classes == labels, "number of labels");
}

}  // namespace

Status read_pipeline_table(const Model& model, PipelineTable& pipeline) {
  using Field = fields::Pipeline;
  pipeline = {};
  FlatBuffer buffer = model.graph_section;
  if (!buffer.root().has(fields::Model::kPipeline)) return {};
  const Table table = buffer.root().table(fields::Model::kPipeline);
  const auto medium = table.scalar<uint8_t>(Field::kMedium);
  const auto answer = table.scalar<uint8_t>(Field::kAnswer);
  const auto signature = table.scalar<uint32_t>(Field::kSignature);
  EF_TRY(require(!buffer.damaged(), "table"));
  if (medium >= kMediumCount || answer >= kAnswerCount) {
    return fail(EF_BAD_MODEL,
                "the model has a kind of pipeline that this runtime lacks; use a newer one");
  }
  EF_TRY(require(signature < static_cast<size_t>(model.signatures.size()), "signature"));
  pipeline.medium = static_cast<ef_medium>(medium + 1);
  pipeline.answer = static_cast<ef_answer>(answer + 1);
  pipeline.signature = static_cast<Index>(signature);
  return check(model, pipeline);
}

}  // namespace edgeflow
