// The names of a model's classes. They are read from the file when asked for, and take no memory.
#pragma once

#include "model/model.h"

namespace edgeflow {

// Without this check, a damaged label reads as "".
Status check_labels(const Model& model);
Index label_count(const Model& model);
// `index` is below the count.
const char* label_at(const Model& model, Index index);

}  // namespace edgeflow
