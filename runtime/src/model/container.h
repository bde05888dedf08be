// The outside of a .eflow file: its identifier, trailer and checksums.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/status.h"

namespace edgeflow {

// The zeros at the end of the weights, which kernels may read but no tensor may use.
constexpr size_t kWeightsSlack = 64;

struct Sections {
  const uint8_t* graph = nullptr;
  size_t graph_size = 0;
  const uint8_t* weights = nullptr;
  // Without the slack at the end.
  size_t weights_size = 0;
  uint32_t weights_crc = 0;
};

// Always true in a build for fuzzing, which has to get past it.
bool has_checksum(const void* bytes, size_t size, uint32_t crc);

Status damaged_weights();

Status open_container(const void* data, size_t size, bool check_weights, Sections& sections);

}  // namespace edgeflow
