// Python's view of edgeflow.h. The package edgeflow_runtime wraps it, and converts the inputs.
#include "binding.h"

#include <cstring>

namespace edgeflow::python {
namespace {

// Never freed, since the module lives as long as the process.
const Imports* imported = nullptr;

}  // namespace

const Imports& imports() { return *imported; }

nb::object str_of(const char* bytes) {
  return nb::steal(
      PyUnicode_DecodeUTF8(bytes, static_cast<Py_ssize_t>(std::strlen(bytes)), "replace"));
}

void raise_error(ef_status status, const char* message) {
  const nb::object type = imports().errors[static_cast<size_t>(status)];
  PyErr_SetObject(type.ptr(), str_of(message).ptr());
  throw nb::python_error();
}

void check_status(ef_status status) {
  if (status != EF_OK) raise_error(status, ef_last_error());
}

}  // namespace edgeflow::python

NB_MODULE(_native, module) {
  using namespace edgeflow::python;  // NOLINT(google-build-using-namespace)
  nb::set_leak_warnings(false);
  imported = new Imports();
  module.def("instruction_set", [] {
    const char* name = ef_instruction_set();
    check_status(*name ? EF_OK : EF_BAD_INPUT);
    return name;
  });
  module.def("usable_cores", ef_usable_cores);
  module.def("version", ef_version);
  bind_model(module);
  bind_interpreter(module);
  bind_generator(module);
  bind_pipeline(module);
}
