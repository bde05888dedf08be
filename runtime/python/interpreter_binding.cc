// Python's view of the interpreters of edgeflow.h.
#include <algorithm>
#include <mutex>
#include <new>
#include <thread>
#include <unordered_set>
#include <utility>
#include <vector>

#include "long_call.h"
#include "model_binding.h"

namespace edgeflow::python {
namespace {

// The tuple keeps it alive.
PyObject* item_of(const nb::tuple& tuple, size_t i) {
  return PyTuple_GetItem(tuple.ptr(), static_cast<Py_ssize_t>(i));
}

class Interpreter : public LongCalls<Interpreter> {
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
    observer_ = observer;
    with_results_ = with_results;
    if (!compute(index, arrays.size(), [&](size_t i) { return item_of(arrays, i); })) {
      return nb::none();
    }
    nb::list results;
    const size_t count = model_.signatures[index].outputs.size();
    for (size_t i = 0; i < count; ++i) results.append(array_of(outputs_[i]));
    return std::move(results);
  }

  // As `run`, from a dict to a dict: for a model of a few microseconds, Python's share matters.
  nb::object run_named(size_t index, nb::handle feeds, const nb::tuple& input_names,
                       const nb::tuple& output_names) {
    const size_t count = input_names.size();
    if (!PyDict_CheckExact(feeds.ptr()) || static_cast<size_t>(PyDict_Size(feeds.ptr())) != count) {
      return nb::none();
    }
    const Turn turn(*this);
    observer_ = Py_None;
    const auto input = [&](size_t i) {
      return PyDict_GetItem(feeds.ptr(), item_of(input_names, i));
    };
    if (!compute(index, count, input)) return nb::none();
    nb::dict named;
    for (size_t i = 0; i < output_names.size(); ++i) {
      if (PyDict_SetItem(named.ptr(), item_of(output_names, i), array_of(outputs_.at(i)).ptr())) {
        throw nb::python_error();
      }
    }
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
    check_status(ef_interpreter_set_cache_capacity(handle_, positions));
  }

  size_t cache_length() {
    const Turn turn(*this);
    return ef_interpreter_cache_length(handle_);
  }

  void truncate_cache(size_t length) {
    const Turn turn(*this);
    check_status(ef_interpreter_truncate_cache(handle_, length));
  }

  nb::object get_state(size_t index) {
    const Turn turn(*this);
    require_state(index);
    ef_tensor tensor = {};
    check_status(ef_interpreter_get_state(handle_, index, &tensor));
    return array_of(tensor);
  }

  // False if the array cannot be used in place.
  bool set_state(size_t index, nb::handle array, bool bind) {
    const Turn turn(*this);
    ef_tensor tensor = {};
    View view;
    if (!view.describe(array, model_.states.at(index), bind ? PyBUF_WRITABLE : 0, tensor))
      return false;
    check_status(
        (bind ? ef_interpreter_bind_state : ef_interpreter_set_state)(handle_, index, &tensor));
    if (bind) bound_[index].acquire(array, PyBUF_WRITABLE);
    lost_states_[index] = false;
    return true;
  }

  nb::object save_state() {
    const Turn turn(*this);
    for (size_t i = 0; i < lost_states_.size(); ++i) require_state(i);
    size_t size = 0;
    check_status(ef_interpreter_save_state(handle_, nullptr, 0, &size));
    // A bound array may change between the two calls, and with it the size.
    std::vector<char> bytes(size);
    check_status(ef_interpreter_save_state(handle_, bytes.data(), bytes.size(), &size));
    return nb::bytes(bytes.data(), size);
  }

  void restore_state(nb::handle saved) {
    const Turn turn(*this);
    View view;
    if (!view.acquire(saved, 0))
      raise_error(EF_BAD_INPUT, "a saved state is the bytes from save_state");
    check_status(ef_interpreter_restore_state(handle_, view.data(), view.size()));
    lost_states_.assign(lost_states_.size(), false);
  }

  void cancel() { ef_interpreter_cancel(handle_); }
  size_t memory() const { return ef_interpreter_memory(handle_); }
  void set_instruction_set(const char* name) {
    check_status(ef_interpreter_set_instruction_set(handle_, name));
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
        raise_error(EF_BAD_INPUT, "an interpreter cannot be used from inside its own run");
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

  // Fills `outputs_`, during the caller's turn. input(i) gives an array, or null for a missing one.
  // False if that, or any array that cannot be read in place, kept it from running.
  template <typename Input>
  bool compute(size_t index, size_t count, const Input& input) {
    const Model::Signature& signature = model_.signatures.at(index);
    for (size_t i = 0; i < signature.facts.state_count; ++i)
      require_state(signature.facts.states[i]);
    if (count != signature.inputs.size()) return false;
    for (size_t i = 0; i < count; ++i) {
      const nb::handle array = input(i);
      if (!array || !views_[i].describe(array, signature.inputs[i], 0, inputs_[i])) return false;
    }
    ef_interpreter_observe(handle_, observer_.is_none() ? nullptr : &Interpreter::observe, this);
    call([&] {
      return ef_interpreter_run(handle_, index, inputs_.data(), count, outputs_.data(),
                                signature.outputs.size());
    });
    return true;
  }

  // Arrays stay bound to their states when a handle is replaced.
  void create_handle() {
    check_status(ef_interpreter_create(model_.handle, threads_, nullptr, 0, &handle_));
    ef_interpreter_set_poll(handle_, &Interpreter::poll, this);
    ef_interpreter_limit_memory(handle_, max_memory_);
    for (size_t i = 0; i < bound_.size(); ++i) {
      const nb::handle array = bound_[i].array();
      View view;
      ef_tensor tensor = {};
      if (array && view.describe(array, model_.states[i], PyBUF_WRITABLE, tensor)) {
        check_status(ef_interpreter_bind_state(handle_, i, &tensor));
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
      forget_exception();
      lost_states_.assign(lost_states_.size(), true);
    }
  }

  void require_state(size_t index) const {
    if (lost_states_.at(index)) {
      raise_error(
          EF_BAD_INPUT,
          "the state is unknown, since the process forked while another thread was running this "
          "interpreter; call reset_state or restore_state first");
    }
  }

  static void observe(void* context, const ef_node_report* report) {
    auto& self = *static_cast<Interpreter*>(context);
    self.call_back([&] {
      if (!self.with_results_) {
        self.observer_(report->index, str_of(report->op), str_of(report->layer), report->seconds,
                       report->operations);
        return;
      }
      nb::list results;
      for (size_t i = 0; i < report->output_count; ++i) {
        ef_tensor tensor = {};
        check_status(ef_node_output(report->node, i, &tensor));
        results.append(array_of(tensor));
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
};

}  // namespace

void bind_interpreter(nb::module_& module) {
  module.def("after_fork", &Interpreter::after_fork);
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
}

}  // namespace edgeflow::python
