// The model of tests/support/device_models.py's `sample_program`, as the C interface's tests use
// it.
#pragma once

#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "check.h"
#include "edgeflow.h"

#define CHECK_OK(call) CHECK((call) == EF_OK, "%s\n", ef_last_error())
#define CHECK_FAILS(call, status, words) \
  CHECK((call) == (status) && std::strstr(ef_last_error(), words), "%s\n", ef_last_error())

// The signatures. `count` adds x [3] to the state "total" and gives it. `product` multiplies
// x [n, kWidth] by a matrix whose element (k, j) is (k + j) % 3. `spin` loops while its flag holds.
enum Signature : uint8_t { kCount, kProduct, kSpin };
constexpr int64_t kWidth = 64;

inline std::vector<char> bytes_of(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

struct Model {
  explicit Model(const char* path) { CHECK_OK(ef_model_open(path, 0, &handle)); }
  Model(const Model&) = delete;
  ~Model() { ef_model_free(handle); }

  ef_model* handle = nullptr;
};

struct Interpreter {
  explicit Interpreter(const Model& model, int threads = 1) {
    CHECK_OK(ef_interpreter_create(model.handle, threads, nullptr, 0, &handle));
  }
  Interpreter(const Interpreter&) = delete;
  ~Interpreter() { ef_interpreter_free(handle); }

  ef_interpreter* handle = nullptr;
};

// The first element of the total.
inline float count(ef_interpreter* interpreter, float step) {
  const float x[3] = {step, 0, 0};
  const ef_tensor input = {EF_FLOAT32, 1, {3}, x};
  ef_tensor output = {};
  CHECK_OK(ef_interpreter_run(interpreter, kCount, &input, 1, &output, 1));
  return *static_cast<const float*>(output.data);
}

// Checks the result if the run gives one. Row i of the input is all `first` + i.
inline ef_status run_product(ef_interpreter* interpreter, int64_t rows, int64_t first = 0) {
  std::vector<float> x;
  for (int64_t row = 0; row < rows; ++row)
    x.insert(x.end(), kWidth, static_cast<float>(first + row));
  const ef_tensor input = {EF_FLOAT32, 2, {rows, kWidth}, x.data()};
  ef_tensor output = {};
  const ef_status status = ef_interpreter_run(interpreter, kProduct, &input, 1, &output, 1);
  for (int64_t i = 0; status == EF_OK && i < rows * kWidth; ++i) {
    // A column holds 0, 1 and 2 twenty-one times, and its first element once more.
    const int64_t column_sum = 63 + i % kWidth % 3;
    CHECK(static_cast<const float*>(output.data)[i] == x[i] * static_cast<float>(column_sum));
  }
  return status;
}

inline ef_status spin(ef_interpreter* interpreter, bool forever) {
  const ef_tensor input = {EF_BOOL, 0, {}, &forever};
  ef_tensor output = {};
  return ef_interpreter_run(interpreter, kSpin, &input, 1, &output, 1);
}
