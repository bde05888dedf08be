// Python's view of edgeflow.h. The package edgeflow_runtime wraps it, and converts the inputs.
#include "binding.h"

#include <algorithm>
#include <cstring>
#include <exception>
#include <mutex>
#include <new>
#include <thread>
#include <unordered_set>
#include <utility>
#include <vector>

namespace nb = nanobind;

namespace {

// Never freed, since the module lives as long as the process.
struct Imports {
  nb::object empty = nb::module_::import_("numpy").attr("empty");
  nb::object array_type = nb::module_::import_("numpy").attr("ndarray");
  nb::object dtypes = nb::module_::import_("edgeflow_runtime.specs").attr("DTYPES");
  nb::object errors = nb::module_::import_("edgeflow_runtime.errors").attr("BY_STATUS");
};
const Imports* imports = nullptr;

// Text from a file need not be valid UTF-8.
nb::object text(const char* bytes) {
  return nb::steal(
      PyUnicode_DecodeUTF8(bytes, static_cast<Py_ssize_t>(std::strlen(bytes)), "replace"));
}

[[noreturn]] void raise(ef_status status, const char* message) {
  const nb::object type = imports->errors[static_cast<size_t>(status)];
  PyErr_SetObject(type.ptr(), text(message).ptr());
  throw nb::python_error();
}

void check(ef_status status) {
  if (status != EF_OK) raise(status, ef_last_error());
}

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
    if (!Py_IS_TYPE(array.ptr(), reinterpret_cast<PyTypeObject*>(imports->array_type.ptr())) ||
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

nb::object copy_of(const ef_tensor& tensor) {
  const nb::object shape = nb::steal(PyTuple_New(tensor.rank));
  for (int axis = 0; axis < tensor.rank; ++axis) {
    PyTuple_SET_ITEM(shape.ptr(), axis, PyLong_FromLongLong(tensor.shape[axis]));
  }
  nb::object array = imports->empty(shape, imports->dtypes[static_cast<size_t>(tensor.type)]);
  View view;
  if (!view.acquire(array, PyBUF_WRITABLE)) throw std::bad_alloc();
  if (view.size()) std::memcpy(view.data(), tensor.data, view.size());
  return array;
}

nb::tuple describe(const ef_port& port) {
  nb::list shape;
  for (int axis = 0; axis < port.rank; ++axis) {
    const char* name = port.size_names[axis];
    shape.append(port.shape[axis] >= 0 ? nb::cast(port.shape[axis])
                 : *name               ? text(name)
                                       : nb::none());
  }
  return nb::make_tuple(text(port.name), imports->dtypes[static_cast<size_t>(port.type)],
                        nb::tuple(shape), port.scale, port.zero_point);
}

nb::list describe_all(const std::vector<ef_port>& ports) {
  nb::list list;
  for (const ef_port& port : ports) list.append(describe(port));
  return list;
}

class Model {
 public:
  struct Signature {
    ef_signature facts;
    std::vector<ef_port> inputs;
    std::vector<ef_port> outputs;
  };

  // `source` is a path as bytes, or an aligned array of a file's bytes.
  Model(const nb::object& source, bool check_weights) {
    const uint32_t flags = check_weights ? 0 : EF_SKIP_WEIGHTS_CHECKSUM;
    const char* path = PyBytes_Check(source.ptr()) ? PyBytes_AsString(source.ptr()) : nullptr;
    if (!path && !bytes_.acquire(source, 0)) raise(EF_BAD_INPUT, "a model is a path or bytes");
    ef_status status = EF_OK;
    {
      const nb::gil_scoped_release released;
      status = path ? ef_model_open(path, flags, &handle)
                    : ef_model_from_bytes(bytes_.data(), bytes_.size(), flags, nullptr, 0, &handle);
    }
    check(status);
    signatures.resize(ef_model_signature_count(handle));
    for (size_t s = 0; s < signatures.size(); ++s) {
      Signature& each = signatures[s];
      ef_model_signature(handle, s, &each.facts);
      each.inputs.resize(each.facts.input_count);
      each.outputs.resize(each.facts.output_count);
      for (size_t i = 0; i < each.inputs.size(); ++i) ef_model_input(handle, s, i, &each.inputs[i]);
      for (size_t i = 0; i < each.outputs.size(); ++i)
        ef_model_output(handle, s, i, &each.outputs[i]);
    }
    states.resize(ef_model_state_count(handle));
    for (size_t i = 0; i < states.size(); ++i) ef_model_state(handle, i, &states[i]);
  }
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() { ef_model_free(handle); }

  nb::list describe_signatures() const {
    nb::list list;
    for (const Signature& each : signatures) {
      nb::list used;
      for (size_t i = 0; i < each.facts.state_count; ++i) used.append(each.facts.states[i]);
      list.append(nb::make_tuple(text(each.facts.name), describe_all(each.inputs),
                                 describe_all(each.outputs), used,
                                 each.facts.independent_rows != 0));
    }
    return list;
  }

  nb::dict metadata() const {
    nb::dict entries;
    for (size_t i = 0; i < ef_model_metadata_count(handle); ++i) {
      const char* key = nullptr;
      const char* value = nullptr;
      check(ef_model_metadata(handle, i, &key, &value));
      entries[text(key)] = text(value);
    }
    return entries;
  }

  ef_model* handle = nullptr;
  std::vector<Signature> signatures;
  std::vector<ef_port> states;

 private:
  View bytes_;
};

class Interpreter {
 public:
  Interpreter(const Model& model, int threads, size_t max_memory)
      : model_(model),
        threads_(threads),
        max_memory_(max_memory),
        bound_(model.states.size()),
        lost_states_(model.states.size()) {
    size_t most = 0;
    for (const auto& each : model.signatures)
      most = std::max({most, each.inputs.size(), each.outputs.size()});
    views_ = std::vector<View>(most);
    inputs_.resize(most);
    outputs_.resize(most);
    create_handle();
    living().insert(this);
  }
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter() {
    living().erase(this);
    ef_interpreter_free(handle_);
  }

  // Runs in the child of a fork, where only the thread that forked is left.
  static void after_fork() {
    for (Interpreter* each : living()) each->forget_other_threads();
  }

  // The outputs as a list, or None if an input cannot be read in place.
  nb::object run(size_t index, const nb::tuple& arrays, nb::handle observer, bool with_results) {
    const Turn turn(*this);
    const Model::Signature& signature = model_.signatures.at(index);
    for (size_t i = 0; i < signature.facts.state_count; ++i)
      require_state(signature.facts.states[i]);
    const size_t count = signature.inputs.size();
    if (arrays.size() != count) return nb::none();
    for (size_t i = 0; i < count; ++i) {
      if (!views_[i].describe(arrays[i], signature.inputs[i], 0, inputs_[i])) return nb::none();
    }
    observer_ = observer;
    with_results_ = with_results;
    ef_interpreter_observe(handle_, observer.is_none() ? nullptr : &Interpreter::observe, this);
    call([&] {
      return ef_interpreter_run(handle_, index, inputs_.data(), count, outputs_.data(),
                                signature.outputs.size());
    });
    nb::list results;
    for (size_t i = 0; i < signature.outputs.size(); ++i) results.append(copy_of(outputs_[i]));
    return std::move(results);
  }

  // As `run`, from a dict to a dict: for a model of a few microseconds, Python's share matters.
  nb::object run_named(size_t index, nb::handle feeds, const nb::tuple& input_names,
                       const nb::tuple& output_names) {
    const auto count = static_cast<Py_ssize_t>(input_names.size());
    if (!PyDict_CheckExact(feeds.ptr()) || PyDict_Size(feeds.ptr()) != count) return nb::none();
    const auto arrays = nb::steal<nb::tuple>(PyTuple_New(count));
    for (Py_ssize_t i = 0; i < count; ++i) {
      PyObject* array = PyDict_GetItem(feeds.ptr(), PyTuple_GET_ITEM(input_names.ptr(), i));
      if (!array) return nb::none();
      PyTuple_SET_ITEM(arrays.ptr(), i, Py_NewRef(array));
    }
    const nb::object results = run(index, arrays, nb::none(), false);
    if (results.is_none()) return nb::none();
    nb::dict named;
    for (size_t i = 0; i < output_names.size(); ++i) named[output_names[i]] = results[i];
    return std::move(named);
  }

  nb::tuple self_test() {
    const Turn turn(*this);
    size_t passed = 0;
    size_t total = 0;
    ef_interpreter_observe(handle_, nullptr, nullptr);
    call([&] { return ef_interpreter_self_test(handle_, &passed, &total); });
    return nb::make_tuple(passed, total);
  }

  void reset_state() {
    const Turn turn(*this);
    ef_interpreter_reset_state(handle_);
    lost_states_.assign(lost_states_.size(), false);
  }

  void set_cache_capacity(size_t positions) {
    const Turn turn(*this);
    check(ef_interpreter_set_cache_capacity(handle_, positions));
  }

  size_t cache_length() {
    const Turn turn(*this);
    return ef_interpreter_cache_length(handle_);
  }

  void truncate_cache(size_t length) {
    const Turn turn(*this);
    check(ef_interpreter_truncate_cache(handle_, length));
  }

  nb::object get_state(size_t index) {
    const Turn turn(*this);
    require_state(index);
    ef_tensor tensor = {};
    check(ef_interpreter_get_state(handle_, index, &tensor));
    return copy_of(tensor);
  }

  // False if the array cannot be used in place.
  bool set_state(size_t index, nb::handle array, bool bind) {
    const Turn turn(*this);
    ef_tensor tensor = {};
    View view;
    if (!view.describe(array, model_.states.at(index), bind ? PyBUF_WRITABLE : 0, tensor))
      return false;
    check((bind ? ef_interpreter_bind_state : ef_interpreter_set_state)(handle_, index, &tensor));
    if (bind) bound_[index].acquire(array, PyBUF_WRITABLE);
    lost_states_[index] = false;
    return true;
  }

  nb::object save_state() {
    const Turn turn(*this);
    for (size_t i = 0; i < lost_states_.size(); ++i) require_state(i);
    size_t size = 0;
    check(ef_interpreter_save_state(handle_, nullptr, 0, &size));
    // A bound array may change between the two calls, and with it the size.
    std::vector<char> bytes(size);
    check(ef_interpreter_save_state(handle_, bytes.data(), bytes.size(), &size));
    return nb::bytes(bytes.data(), size);
  }

  void restore_state(nb::handle saved) {
    const Turn turn(*this);
    View view;
    if (!view.acquire(saved, 0)) raise(EF_BAD_INPUT, "a saved state is the bytes from save_state");
    check(ef_interpreter_restore_state(handle_, view.data(), view.size()));
    lost_states_.assign(lost_states_.size(), false);
  }

  void cancel() { ef_interpreter_cancel(handle_); }
  size_t memory() const { return ef_interpreter_memory(handle_); }
  void set_instruction_set(const char* name) {
    check(ef_interpreter_set_instruction_set(handle_, name));
  }
  const char* instruction_set() const { return ef_interpreter_instruction_set(handle_); }

 private:
  // Threads that share an interpreter take turns.
  class Turn {
   public:
    explicit Turn(Interpreter& owner) : owner_(owner) {
      if (!owner.mutex_.try_lock()) {
        const nb::gil_scoped_release released;
        owner.mutex_.lock();
      }
      if (owner.is_busy()) {
        owner.mutex_.unlock();
        raise(EF_BAD_INPUT, "an interpreter cannot be used from inside its own run");
      }
      try {
        if (!owner.handle_) owner.create_handle();
      } catch (...) {
        owner.mutex_.unlock();
        throw;
      }
      owner.user_ = std::this_thread::get_id();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      for (View& view : owner_.views_) view.release();
      owner_.user_ = {};
      owner_.mutex_.unlock();
    }

   private:
    Interpreter& owner_;
  };

  // Guarded by the GIL. Never freed, since an interpreter may outlive static destructors.
  static std::unordered_set<Interpreter*>& living() {
    static auto* const all = new std::unordered_set<Interpreter*>();
    return *all;
  }

  bool is_busy() const { return user_ != std::thread::id(); }

  // Arrays stay bound to their states when a handle is replaced.
  void create_handle() {
    check(ef_interpreter_create(model_.handle, threads_, nullptr, 0, &handle_));
    ef_interpreter_set_poll(handle_, &Interpreter::poll, this);
    ef_interpreter_limit_memory(handle_, max_memory_);
    for (size_t i = 0; i < bound_.size(); ++i) {
      const nb::handle array = bound_[i].array();
      View view;
      ef_tensor tensor = {};
      if (array && view.describe(array, model_.states[i], PyBUF_WRITABLE, tensor)) {
        check(ef_interpreter_bind_state(handle_, i, &tensor));
        lost_states_[i] = false;
      }
    }
  }

  // A thread that the fork left behind never unlocks the mutex. If it was inside a run, the handle
  // is half updated and not even safe to free, so it is dropped, and the next turn makes another.
  void forget_other_threads() {
    new (&mutex_) std::recursive_mutex();
    if (user_ == std::this_thread::get_id()) {
      mutex_.lock();
    } else if (is_busy()) {
      user_ = {};
      handle_ = nullptr;
      raised_ = nullptr;
      lost_states_.assign(lost_states_.size(), true);
    }
  }

  void require_state(size_t index) const {
    if (lost_states_.at(index)) {
      raise(EF_BAD_INPUT,
            "the state is unknown, since the process forked while another thread was running this "
            "interpreter; call reset_state or restore_state first");
    }
  }

  template <typename Call>
  void call(const Call& function) {
    ef_status status = EF_OK;
    {
      const nb::gil_scoped_release released;
      status = function();
    }
    if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
    check(status);
  }

  // An exception must not pass through the runtime, so it cancels the run and is raised after it.
  template <typename Body>
  void call_back(const Body& body) {
    const nb::gil_scoped_acquire acquired;
    try {
      if (!raised_) body();
    } catch (...) {
      raised_ = std::current_exception();
      cancel();
    }
  }

  static void poll(void* context) {
    static_cast<Interpreter*>(context)->call_back([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  }

  static void observe(void* context, const ef_node_report* report) {
    auto& self = *static_cast<Interpreter*>(context);
    self.call_back([&] {
      if (!self.with_results_) {
        self.observer_(report->index, text(report->op), text(report->layer), report->seconds,
                       report->operations);
        return;
      }
      nb::list results;
      for (size_t i = 0; i < report->output_count; ++i) {
        ef_tensor tensor = {};
        check(ef_node_output(report->node, i, &tensor));
        results.append(copy_of(tensor));
      }
      self.observer_(report->index, results);
    });
  }

  const Model& model_;
  int threads_;
  size_t max_memory_;
  ef_interpreter* handle_ = nullptr;
  std::vector<View> bound_;
  std::vector<bool> lost_states_;
  std::vector<View> views_;
  std::vector<ef_tensor> inputs_;
  std::vector<ef_tensor> outputs_;
  std::recursive_mutex mutex_;
  std::thread::id user_;  // the thread whose turn it is, if any
  nb::handle observer_;
  bool with_results_ = false;
  std::exception_ptr raised_;
};

}  // namespace

namespace edgeflow::python {

void check_status(ef_status status) { check(status); }
nb::object array_of(const ef_tensor& tensor) { return copy_of(tensor); }
const ef_model* handle_of(nb::handle model) { return nb::cast<const Model&>(model).handle; }

}  // namespace edgeflow::python

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);
  imports = new Imports();
  module.def("instruction_set", [] {
    const char* name = ef_instruction_set();
    check(*name ? EF_OK : EF_BAD_INPUT);
    return name;
  });
  module.def("usable_cores", ef_usable_cores);
  module.def("after_fork", &Interpreter::after_fork);
  module.def("version", ef_version);
  nb::class_<Model>(module, "Model")
      .def(nb::init<const nb::object&, bool>())
      .def("signatures", &Model::describe_signatures)
      .def("states", [](const Model& model) { return describe_all(model.states); })
      .def("metadata", &Model::metadata)
      .def("memory", [](const Model& model) { return ef_model_memory(model.handle); });
  nb::class_<Interpreter>(module, "Interpreter")
      .def(nb::init<const Model&, int, size_t>(), nb::keep_alive<1, 2>())
      .def("run", &Interpreter::run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("run_named", &Interpreter::run_named, nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("self_test", &Interpreter::self_test)
      .def("reset_state", &Interpreter::reset_state)
      .def("set_cache_capacity", &Interpreter::set_cache_capacity)
      .def("cache_length", &Interpreter::cache_length)
      .def("truncate_cache", &Interpreter::truncate_cache)
      .def("get_state", &Interpreter::get_state)
      .def("set_state", &Interpreter::set_state)
      .def("save_state", &Interpreter::save_state)
      .def("restore_state", &Interpreter::restore_state, nb::arg().none())
      .def("set_instruction_set", &Interpreter::set_instruction_set)
      .def("instruction_set", &Interpreter::instruction_set)
      .def("cancel", &Interpreter::cancel)
      .def("memory", &Interpreter::memory);
  edgeflow::python::bind_generator(module);
}
