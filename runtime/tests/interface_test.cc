// interface_test MODEL: what edgeflow.h promises to one thread.
#include "sample_model.h"

namespace {

void a_model_describes_itself(const Model& model) {
  size_t index = 0;
  ef_signature signature = {};
  ef_port port = {};
  CHECK(ef_model_signature_count(model.handle) == 3 && ef_model_state_count(model.handle) == 1);
  CHECK_OK(ef_model_find_signature(model.handle, "product", &index));
  CHECK_OK(ef_model_signature(model.handle, index, &signature));
  CHECK(index == kProduct && signature.input_count == 1 && signature.state_count == 0);
  CHECK_OK(ef_model_input(model.handle, index, 0, &port));
  CHECK(std::string(port.name) == "rows" && port.type == EF_FLOAT32 && port.rank == 2);
  CHECK(port.shape[0] == -1 && port.shape[1] == kWidth && std::string(port.size_names[0]) == "n");
  CHECK_OK(ef_model_state(model.handle, 0, &port));
  CHECK(std::string(port.name) == "total" && port.shape[0] == 3);
  const char* key = nullptr;
  const char* value = nullptr;
  CHECK_OK(ef_model_metadata(model.handle, 0, &key, &value));
  CHECK(std::string(key) == "note" && std::string(value) == "\xE6\x95\xB0 \xF0\x9F\x94\xA2");
}

void wrong_arguments_are_named(const Model& model) {
  ef_model* none = model.handle;
  ef_port port = {};
  size_t index = 0;
  CHECK_FAILS(ef_model_open("no such file", 0, &none), EF_BAD_MODEL, "no such file");
  CHECK(none == nullptr);
  CHECK_FAILS(ef_model_open(".", 0, &none), EF_BAD_MODEL, "folder");
  CHECK_FAILS(ef_model_open(nullptr, 0, &none), EF_BAD_INPUT, "null");
  CHECK_FAILS(ef_model_from_bytes(nullptr, 0, 0, nullptr, 0, &none), EF_BAD_MODEL, "empty");
  CHECK_FAILS(ef_model_input(model.handle, 3, 0, &port), EF_BAD_INPUT, "no signature 3");
  CHECK_FAILS(ef_model_output(model.handle, 0, SIZE_MAX, &port), EF_BAD_INPUT, "no output");
  CHECK_FAILS(ef_model_find_signature(model.handle, "x", &index), EF_BAD_INPUT, "\"x\"");
  ef_model_free(nullptr);
  ef_interpreter_free(nullptr);
}

void the_instruction_set_is_chosen_before_the_first_run(const Model& model) {
  const Interpreter user(model);
  const auto in_use = [&] { return std::string(ef_interpreter_instruction_set(user.handle)); };
  CHECK_FAILS(ef_interpreter_set_instruction_set(user.handle, "avx"), EF_BAD_INPUT, "none of");
  CHECK(in_use() == ef_instruction_set());
  CHECK_OK(ef_interpreter_set_instruction_set(user.handle, "portable"));
  CHECK(in_use() == "portable" && count(user.handle, 2) == 2);
  CHECK_FAILS(ef_interpreter_set_instruction_set(user.handle, "portable"), EF_BAD_INPUT, "first");
}

void a_refused_run_changes_nothing(const Model& model) {
  const Interpreter user(model);
  CHECK(count(user.handle, 2) == 2);
  const float x[4] = {1, 1, 1, 1};
  ef_tensor output = {};
  const auto run = [&](const ef_tensor& input) {
    return ef_interpreter_run(user.handle, kCount, &input, 1, &output, 1);
  };
  CHECK_FAILS(run({EF_FLOAT32, 1, {4}, x}), EF_BAD_INPUT, "float32[3], not float32[4]");
  CHECK_FAILS(run({EF_INT32, 1, {3}, x}), EF_BAD_INPUT, "not int32[3]");
  CHECK_FAILS(run({EF_FLOAT32, 9, {3}, x}), EF_BAD_INPUT, "rank");
  CHECK_FAILS(run({EF_FLOAT32, 1, {-3}, x}), EF_BAD_INPUT, "not a size");
  CHECK_FAILS(run({EF_FLOAT32, 3, {1 << 30, 1 << 30, 1 << 30}, x}), EF_BAD_INPUT, "limit");
  CHECK_FAILS(run({EF_FLOAT32, 1, {3}, nullptr}), EF_BAD_INPUT, "null");
  CHECK_FAILS(run({EF_FLOAT32, 1, {3}, reinterpret_cast<const char*>(x) + 1}), EF_BAD_INPUT,
              "aligned");
  CHECK_FAILS(ef_interpreter_run(user.handle, kCount, nullptr, 0, &output, 1), EF_BAD_INPUT,
              "1 inputs");
  CHECK(count(user.handle, 3) == 5);
}

void state_is_saved_and_restored(const Model& model) {
  const Interpreter first(model);
  count(first.handle, 7);
  size_t size = 0;
  CHECK_OK(ef_interpreter_save_state(first.handle, nullptr, 0, &size));
  std::vector<char> room(size + 1);
  char* saved = room.data() + 1;  // no alignment is asked for
  CHECK_FAILS(ef_interpreter_save_state(first.handle, saved, size - 1, &size), EF_BAD_INPUT,
              "room");
  CHECK_OK(ef_interpreter_save_state(first.handle, saved, size, &size));

  const Interpreter second(model);
  float total[3] = {100, 0, 0};
  const ef_tensor bound = {EF_FLOAT32, 1, {3}, total};
  CHECK_OK(ef_interpreter_bind_state(second.handle, 0, &bound));
  for (size_t cut = 0; cut < size; ++cut) {
    CHECK_FAILS(ef_interpreter_restore_state(second.handle, saved, cut), EF_BAD_INPUT, "state");
  }
  CHECK(total[0] == 100);
  CHECK_OK(ef_interpreter_restore_state(second.handle, saved, size));
  CHECK(count(second.handle, 1) == 8 && total[0] == 8);

  size_t passed = 0;
  size_t tests = 0;
  CHECK_OK(ef_interpreter_self_test(second.handle, &passed, &tests));
  CHECK(passed == 1 && tests == 1 && total[0] == 8);
  ef_interpreter_reset_state(second.handle);
  CHECK(total[0] == 0);
}

// Gives the first failure, or else the memory that was needed.
ef_status run_in(const std::vector<char>& file, char* arena, size_t size, size_t& needed) {
  ef_model* model = nullptr;
  ef_interpreter* user = nullptr;
  ef_status status = ef_model_from_bytes(file.data(), file.size(), 0, arena, size, &model);
  const size_t used = ef_model_memory(model);
  if (!status)
    status = ef_interpreter_create(model, 1, arena ? arena + used : nullptr, size - used, &user);
  for (const int rows : {1, 5, 2, 9}) {
    if (!status) status = run_product(user, rows);
  }
  if (!status) status = spin(user, false);
  needed = used + ef_interpreter_memory(user);
  ef_interpreter_free(user);
  ef_model_free(model);
  return status;
}

// Each allocation in turn is the one that fails.
void the_reported_memory_is_enough_and_less_is_refused(const std::vector<char>& file) {
  size_t needed = 0;
  size_t unused = 0;
  CHECK_OK(run_in(file, nullptr, 0, needed));
  for (size_t size = needed; size > 8; size -= 7) {
    std::vector<char> arena(size + 1);
    const ef_status status = run_in(file, arena.data() + 1, size, unused);
    CHECK(status == (size == needed ? EF_OK : EF_OUT_OF_MEMORY), "%zu of %zu\n", size, needed);
  }
}

void a_poll_can_cancel(const Model& model) {
  const Interpreter user(model);
  ef_interpreter_set_poll(
      user.handle, [](void* self) { ef_interpreter_cancel(static_cast<ef_interpreter*>(self)); },
      user.handle);
  CHECK_FAILS(spin(user.handle, true), EF_CANCELLED, "cancelled");
  CHECK_OK(spin(user.handle, false));
}

void an_observer_sees_each_node(const Model& model) {
  const Interpreter user(model);
  std::string seen;
  const auto observe = [](void* context, const ef_node_report* report) {
    ef_tensor result = {};
    CHECK_OK(ef_node_output(report->node, 0, &result));
    *static_cast<std::string*>(context) += report->op + std::to_string(result.shape[0]);
  };
  ef_interpreter_observe(user.handle, observe, &seen);
  CHECK_OK(run_product(user.handle, 4));
  CHECK(seen == "matmul4", "%s\n", seen.c_str());
}

// Whether this thread flushes denormals, as audio and game engines have it do.
bool flushes_denormals(bool turn_on) {
#if defined(__x86_64__)
  if (turn_on) __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__arm__)
  if (turn_on) asm volatile("vmsr fpscr, %0" : : "r"(uint32_t{1} << 24));
#else
  if (turn_on) asm volatile("msr fpcr, %0" : : "r"(uint64_t{1} << 24));
#endif
  volatile float tiny = 0x1p-126F;
  tiny = tiny / 4;
  return same_bits(tiny, 0);
}

void the_apps_float_mode_changes_no_result_and_is_kept(const Model& model) {
  CHECK(flushes_denormals(true));
  const Interpreter user(model);
  count(user.handle, 0x1p-140F);
  CHECK(same_bits(count(user.handle, 0x1p-140F), 0x1p-139F));
  CHECK(flushes_denormals(false));
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const Model model(argv[1]);
  a_model_describes_itself(model);
  wrong_arguments_are_named(model);
  the_instruction_set_is_chosen_before_the_first_run(model);
  a_refused_run_changes_nothing(model);
  state_is_saved_and_restored(model);
  the_reported_memory_is_enough_and_less_is_refused(bytes_of(argv[1]));
  a_poll_can_cancel(model);
  an_observer_sees_each_node(model);
  the_apps_float_mode_changes_no_result_and_is_kept(model);
  std::puts(ef_instruction_set());
}
