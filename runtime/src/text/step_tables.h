// Reading and checking one of a tokenizer's steps.
#pragma once

#include "text/table_reader.h"

namespace edgeflow::text {

Status load_step(TableReader& reader, const Table& table, Heap& heap, Step& step);

}  // namespace edgeflow::text
