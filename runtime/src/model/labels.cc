#include "model/labels.h"

#include "model/fields.h"

namespace edgeflow {
namespace {

Index count_in(FlatBuffer& buffer) {
  const FlatBuffer::Table root = buffer.root();
  if (!root.has(fields::Model::kProvenance)) return 0;
  return root.table(fields::Model::kProvenance).count(fields::Provenance::kLabels);
}

const char* label_in(FlatBuffer& buffer, Index index) {
  return buffer.root().table(fields::Model::kProvenance).string(fields::Provenance::kLabels, index);
}

}  // namespace

Status check_labels(const Model& model) {
  FlatBuffer buffer = model.graph_section;
  for (Index i = 0, count = count_in(buffer); i < count; ++i) label_in(buffer, i);
  if (buffer.damaged()) return fail(EF_BAD_MODEL, "the file is damaged: a label is not valid");
  return {};
}

Index label_count(const Model& model) {
  FlatBuffer buffer = model.graph_section;
  return count_in(buffer);
}

const char* label_at(const Model& model, Index index) {
  FlatBuffer buffer = model.graph_section;
  return label_in(buffer, index);
}

}  // namespace edgeflow
