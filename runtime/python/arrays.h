// NumPy arrays as tensors, and tensors as NumPy arrays.
#pragma once

#include <cstring>
#include <new>

#include "binding.h"

namespace edgeflow::python {

// A contiguous array's memory, held while this lives.
class View {
 public:
  View() = default;
  View(const View&) = delete;
  View& operator=(const View&) = delete;
  ~View() { release(); }

  bool acquire(nb::handle array, int flags) {
    release();
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_C_CONTIGUOUS | flags) == 0) return true;
    PyErr_Clear();
    buffer_.obj = nullptr;
    return false;
  }
  void release() {
    if (buffer_.obj) PyBuffer_Release(&buffer_);
  }
  void* data() const { return buffer_.buf; }
  nb::handle array() const { return buffer_.obj; }
  size_t size() const { return static_cast<size_t>(buffer_.len); }

  // False unless the array can be read in place as `port`.
  bool describe(nb::handle array, const ef_port& port, int flags, ef_tensor& tensor) {
    static constexpr const char* kLetters[] = {"f",  "e", "d", "b",  "h",  "il",
                                               "lq", "B", "H", "IL", "LQ", "?"};
    if (!Py_IS_TYPE(array.ptr(), reinterpret_cast<PyTypeObject*>(imports().array_type.ptr())) ||
        !acquire(array, flags | PyBUF_FORMAT)) {
      return false;
    }
    const size_t element = ef_type_size(port.type);
    if (buffer_.ndim != port.rank || std::strlen(buffer_.format) != 1 ||
        !std::strchr(kLetters[port.type], buffer_.format[0]) ||
        static_cast<size_t>(buffer_.itemsize) != element ||
        reinterpret_cast<uintptr_t>(data()) % element) {
      return false;
    }
    tensor = {port.type, port.rank, {}, data()};
    for (int axis = 0; axis < port.rank; ++axis) {
      tensor.shape[axis] = buffer_.shape[axis];
      if (port.shape[axis] >= 0 && port.shape[axis] != tensor.shape[axis]) return false;
    }
    return true;
  }

 private:
  Py_buffer buffer_ = {};
};

// A NumPy array with a copy of the elements.
inline nb::object array_of(const ef_tensor& tensor) {
  const nb::object shape = nb::steal(PyTuple_New(tensor.rank));
  for (int axis = 0; axis < tensor.rank; ++axis) {
    PyTuple_SetItem(shape.ptr(), axis, PyLong_FromLongLong(tensor.shape[axis]));
  }
  nb::object array = imports().empty(shape, imports().dtypes[static_cast<size_t>(tensor.type)]);
  View view;
  if (!view.acquire(array, PyBUF_WRITABLE)) throw std::bad_alloc();
  if (view.size()) std::memcpy(view.data(), tensor.data, view.size());
  return array;
}

}  // namespace edgeflow::python
