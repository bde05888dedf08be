// The outside of a .eflow file: its identifier, trailer and checksums.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/status.h"

namespace edgeflow {

struct Sections {
  const uint8_t* graph = nullptr;
  size_t graph_size = 0;
  const uint8_t* weights = nullptr;
  // Without the zeros at the end, which kernels may read but no tensor may use.
  size_t weights_size = 0;
};

Status open_container(const void* bytes, size_t size, bool check_weights, Sections& sections);

}  // namespace edgeflow
