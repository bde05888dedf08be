// The C interface: interpreters.
#include "api/handles.h"
#include "executor/saved_state.h"

using namespace edgeflow;  // NOLINT(google-build-using-namespace)

namespace {

Status import_tensor(const ef_tensor& from, Tensor& tensor) {
  EF_REQUIRE(ef_type_size(from.type) && from.rank >= 0 && from.rank <= kMaxRank,
             "a tensor's type or rank is not valid");
  tensor.type = from.type;
  for (int axis = 0; axis < from.rank; ++axis) {
    EF_REQUIRE(from.shape[axis] >= 0 && from.shape[axis] <= kMaxBytes, "{} is not a size",
               from.shape[axis]);
    tensor.shape.append(static_cast<Index>(from.shape[axis]));
  }
  EF_REQUIRE(tensor.shape.fits(tensor.type), "a tensor of {} is over the limit", tensor.shape);
  EF_REQUIRE(from.data || !tensor.count(), "a tensor's data is null");
  EF_REQUIRE(reinterpret_cast<uintptr_t>(from.data) % size_of(from.type) == 0,
             "a tensor's data is not aligned to the size of its elements");
  // Kernels add offsets even to an empty tensor's address, which null does not allow.
  static const int64_t kNothing = 0;
  tensor.data = const_cast<void*>(from.data ? from.data : &kNothing);
  return {};
}

ef_status export_tensor(const Tensor& from, ef_tensor& tensor) {
  tensor = {from.type, from.shape.rank, {}, from.data};
  for (int axis = 0; axis < from.shape.rank; ++axis) tensor.shape[axis] = from.shape[axis];
  return EF_OK;
}

ef_status change_state(ef_interpreter* interpreter, size_t index, const ef_tensor* value,
                       Status (Interpreter::*change)(Index, const Tensor&)) {
  EF_CHECK_POINTERS(interpreter && value);
  EF_CHECK(check_index("state", index, interpreter->interpreter.model().states.size()));
  Tensor tensor;
  EF_CHECK(import_tensor(*value, tensor));
  return (interpreter->interpreter.*change)(static_cast<Index>(index), tensor).code;
}

// No cache can be longer than kMaxBytes.
Index as_positions(size_t count) {
  return count < kMaxBytes ? static_cast<Index>(count) : kMaxBytes;
}

}  // namespace

int32_t ef_usable_cores(void) { return platform::usable_cores(); }

ef_status ef_interpreter_create(const ef_model* model, int32_t threads, void* memory,
                                size_t memory_size, ef_interpreter** interpreter) {
  EF_CHECK_POINTERS(model && interpreter);
  *interpreter = nullptr;
  int count = 0;
  EF_CHECK(choose_threads(threads, count));
  ef_interpreter* made = nullptr;
  EF_CHECK(create_handle(memory, memory_size, made, model->model, count));
  const Status status = made->interpreter.create();
  if (status.ok()) {
    *interpreter = made;
  } else {
    destroy_handle(made);
  }
  return status.code;
}

void ef_interpreter_free(ef_interpreter* interpreter) { destroy_handle(interpreter); }

ef_status ef_interpreter_set_instruction_set(ef_interpreter* interpreter, const char* name) {
  EF_CHECK_POINTERS(interpreter && name);
  return interpreter->interpreter.set_instruction_set(name).code;
}

const char* ef_interpreter_instruction_set(const ef_interpreter* interpreter) {
  return interpreter ? interpreter->interpreter.instruction_set() : "";
}

size_t ef_interpreter_memory(const ef_interpreter* interpreter) {
  return interpreter ? interpreter->heap.peak() : 0;
}

void ef_interpreter_limit_memory(ef_interpreter* interpreter, size_t bytes) {
  if (interpreter) interpreter->heap.limit(bytes);
}

ef_status ef_interpreter_run(ef_interpreter* interpreter, size_t signature, const ef_tensor* inputs,
                             size_t input_count, ef_tensor* outputs, size_t output_count) {
  EF_CHECK_POINTERS(interpreter && (inputs || !input_count) && (outputs || !output_count));
  Interpreter& self = interpreter->interpreter;
  EF_CHECK(check_index("signature", signature, self.model().signatures.size()));
  const Signature& entry = self.model().signatures[static_cast<Index>(signature)];
  if (input_count != static_cast<size_t>(entry.inputs.size()) ||
      output_count != static_cast<size_t>(entry.outputs.size())) {
    return fail(EF_BAD_INPUT, "\"{}\" has {} inputs and {} outputs, not {} and {}", entry.name,
                entry.inputs.size(), entry.outputs.size(), input_count, output_count)
        .code;
  }
  EF_CHECK(self.begin(static_cast<Index>(signature)));
  for (size_t i = 0; i < input_count; ++i) {
    Tensor tensor;
    EF_CHECK(import_tensor(inputs[i], tensor));
    EF_CHECK(self.set_input(static_cast<Index>(i), tensor));
  }
  EF_CHECK(self.run());
  for (size_t i = 0; i < output_count; ++i)
    export_tensor(self.output(static_cast<Index>(i)), outputs[i]);
  return EF_OK;
}

void ef_interpreter_cancel(ef_interpreter* interpreter) {
  if (interpreter) interpreter->interpreter.session().cancelled = true;
}

void ef_interpreter_set_poll(ef_interpreter* interpreter, void (*poll)(void*), void* context) {
  if (!interpreter) return;
  interpreter->interpreter.session().poll = poll;
  interpreter->interpreter.session().poll_context = context;
}

void ef_interpreter_reset_state(ef_interpreter* interpreter) {
  if (interpreter) interpreter->interpreter.reset_state();
}

ef_status ef_interpreter_get_state(const ef_interpreter* interpreter, size_t index,
                                   ef_tensor* value) {
  EF_CHECK_POINTERS(interpreter && value);
  EF_CHECK(check_index("state", index, interpreter->interpreter.model().states.size()));
  Tensor tensor;
  EF_CHECK(interpreter->interpreter.plain_state(static_cast<Index>(index), tensor));
  return export_tensor(tensor, *value);
}

ef_status ef_interpreter_set_state(ef_interpreter* interpreter, size_t index,
                                   const ef_tensor* value) {
  return change_state(interpreter, index, value, &Interpreter::set_state);
}

ef_status ef_interpreter_bind_state(ef_interpreter* interpreter, size_t index,
                                    const ef_tensor* value) {
  return change_state(interpreter, index, value, &Interpreter::bind_state);
}

ef_status ef_interpreter_set_cache_capacity(ef_interpreter* interpreter, size_t positions) {
  EF_CHECK_POINTERS(interpreter);
  return interpreter->interpreter.set_cache_capacity(as_positions(positions)).code;
}

size_t ef_interpreter_cache_length(const ef_interpreter* interpreter) {
  return interpreter ? static_cast<size_t>(interpreter->interpreter.cache_length()) : 0;
}

ef_status ef_interpreter_truncate_cache(ef_interpreter* interpreter, size_t length) {
  EF_CHECK_POINTERS(interpreter);
  return interpreter->interpreter.truncate_cache(as_positions(length)).code;
}

ef_status ef_interpreter_save_state(const ef_interpreter* interpreter, void* bytes, size_t capacity,
                                    size_t* size) {
  EF_CHECK_POINTERS(interpreter && size);
  *size = save_state(interpreter->interpreter, nullptr);
  if (!bytes) return EF_OK;
  if (capacity < *size) {
    return fail(EF_BAD_INPUT, "the state takes {} bytes, and there is room for {}", *size, capacity)
        .code;
  }
  save_state(interpreter->interpreter, bytes);
  return EF_OK;
}

ef_status ef_interpreter_restore_state(ef_interpreter* interpreter, const void* bytes,
                                       size_t size) {
  EF_CHECK_POINTERS(interpreter && (bytes || !size));
  return restore_state(interpreter->interpreter, bytes, size).code;
}

ef_status ef_interpreter_self_test(ef_interpreter* interpreter, size_t* passed, size_t* total) {
  EF_CHECK_POINTERS(interpreter && passed && total);
  const Array<SelfTest>& tests = interpreter->interpreter.model().self_tests;
  *passed = 0;
  *total = static_cast<size_t>(tests.size());
  for (const SelfTest& test : tests) {
    bool same = false;
    EF_CHECK(interpreter->interpreter.passes(test, same));
    *passed += same;
  }
  return EF_OK;
}

void ef_interpreter_observe(ef_interpreter* interpreter,
                            void (*observe)(void*, const ef_node_report*), void* context) {
  if (!interpreter) return;
  interpreter->interpreter.session().observe = observe;
  interpreter->interpreter.session().observe_context = context;
}

ef_status ef_node_output(const ef_node* node, size_t index, ef_tensor* value) {
  EF_CHECK_POINTERS(node && value);
  const Op& op = *reinterpret_cast<const Op*>(node);
  EF_CHECK(check_index("result", index, op.output_count()));
  return export_tensor(op.output(static_cast<Index>(index)), *value);
}
