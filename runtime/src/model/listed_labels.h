// The labels of a file of version 0.1, which has them only in its metadata, as a JSON list.
#pragma once

#include "model/model.h"

namespace edgeflow {

class ListedLabels {
 public:
  // A later file has none here. Nor has one whose entry is not in the form that edgeflow wrote,
  // since a source's own entry could lie under the same key.
  Status read(const Model& model, Heap& heap);

  Index size() const { return labels_.size(); }
  const char* operator[](Index i) const { return labels_[i]; }

 private:
  // One after another, each with a zero at its end.
  Buffer text_;
  Array<const char*> labels_;
};

}  // namespace edgeflow
