// What the files of the Python extension share.
#pragma once

#include <nanobind/nanobind.h>

#include "edgeflow.h"

namespace edgeflow::python {

// Raises the exception for a status, with the runtime's message.
void check_status(ef_status status);
// A NumPy array with a copy of the elements.
nanobind::object array_of(const ef_tensor& tensor);
// The handle inside a `_native.Model`.
const ef_model* handle_of(nanobind::handle model);

void bind_generator(nanobind::module_& module);

}  // namespace edgeflow::python
