// A call of the runtime during which other threads run, and Ctrl-C is heard.
#pragma once

#include <exception>
#include <utility>

#include "binding.h"

namespace edgeflow::python {

// `Owner` derives from this, and has a `cancel()`.
template <typename Owner>
class LongCalls {
 public:
  template <typename Call>
  void call(const Call& function) {
    ef_status status = EF_OK;
    {
      const nb::gil_scoped_release released;
      status = function();
    }
    if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
    check_status(status);
  }

  // An exception must not pass through the runtime, so it cancels the run and is raised after it.
  template <typename Body>
  void call_back(const Body& body) {
    const nb::gil_scoped_acquire acquired;
    try {
      if (!raised_) body();
    } catch (...) {
      raised_ = std::current_exception();
      static_cast<Owner*>(this)->cancel();
    }
  }

  // `context` is the owner.
  static void poll(void* context) {
    static_cast<Owner*>(context)->call_back([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  }

  void forget_exception() { raised_ = nullptr; }

 private:
  std::exception_ptr raised_;
};

}  // namespace edgeflow::python
