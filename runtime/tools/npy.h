// NumPy's .npy files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "edgeflow.h"
#include "files.h"

namespace edgeflow::tools {

// Row-major and little-endian, whatever the file was.
struct Array {
  ef_type type = EF_FLOAT32;
  std::vector<int64_t> shape;
  std::vector<char> bytes;

  ef_tensor tensor() const;
};

Problem decode_npy(const std::string& file, Array& array);
std::string encode_npy(const ef_tensor& tensor);

// Makes up for what NumPy's defaults and a single sample leave different from `port`: float64 for
// float32, the width of integers that fit, and a missing batch axis. The runtime checks the rest.
Problem fit_to_port(const ef_port& port, Array& array);

}  // namespace edgeflow::tools
