// What the files of the Python extension share.
#pragma once

#include <nanobind/nanobind.h>

#include "edgeflow.h"

namespace edgeflow::python {

namespace nb = nanobind;

struct Imports {
  nb::object empty = nb::module_::import_("numpy").attr("empty");
  nb::object array_type = nb::module_::import_("numpy").attr("ndarray");
  nb::object dtypes = nb::module_::import_("edgeflow_runtime.specs").attr("DTYPES");
  nb::object errors = nb::module_::import_("edgeflow_runtime.errors").attr("BY_STATUS");
};
const Imports& imports();

// Text from a file need not be valid UTF-8.
nb::object str_of(const char* bytes);
[[noreturn]] void raise_error(ef_status status, const char* message);
// Raises the exception for a status, with the runtime's message.
void check_status(ef_status status);

void bind_model(nb::module_& module);
void bind_interpreter(nb::module_& module);
void bind_generator(nb::module_& module);
void bind_pipeline(nb::module_& module);

}  // namespace edgeflow::python
