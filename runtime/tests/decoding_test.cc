// Counts what the steps of a language model plan and allocate. The linker sends every call of
// Op::prepare and platform::allocate through the functions here.
#include <vector>

#include "ops/op.h"
#include "sample_model.h"

namespace {

int prepared_ops = 0;
int allocations = 0;

void feed(ef_interpreter* interpreter, int64_t count) {
  const std::vector<int32_t> tokens(static_cast<size_t>(count), 1);
  const ef_tensor input = {EF_INT32, 1, {count}, tokens.data()};
  ef_tensor scores = {};
  CHECK_OK(ef_interpreter_run(interpreter, 0, &input, 1, &scores, 1));
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {

edgeflow::Status __real__ZN8edgeflow2Op7prepareEv(edgeflow::Op* op);
edgeflow::Status __wrap__ZN8edgeflow2Op7prepareEv(edgeflow::Op* op) {
  ++prepared_ops;
  return __real__ZN8edgeflow2Op7prepareEv(op);
}

void* __real__ZN8edgeflow8platform8allocateEl(edgeflow::Index bytes);
void* __wrap__ZN8edgeflow8platform8allocateEl(edgeflow::Index bytes) {
  ++allocations;
  return __real__ZN8edgeflow8platform8allocateEl(bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

int main(int argc, char** argv) {
  CHECK(argc == 2, "usage: decoding_test LANGUAGE_MODEL\n");
  constexpr size_t kCapacity = 700;
  const Model model(argv[1]);
  const Interpreter interpreter(model);
  CHECK_OK(ef_interpreter_set_cache_capacity(interpreter.handle, kCapacity));
  feed(interpreter.handle, 5);
  feed(interpreter.handle, 1);
  CHECK(prepared_ops > 0 && allocations > 0, "nothing is being counted\n");

  prepared_ops = allocations = 0;
  while (ef_interpreter_cache_length(interpreter.handle) < kCapacity) feed(interpreter.handle, 1);
  CHECK_OK(ef_interpreter_truncate_cache(interpreter.handle, 3));
  feed(interpreter.handle, 1);
  ef_interpreter_reset_state(interpreter.handle);
  feed(interpreter.handle, 1);
  std::printf("%d ops prepared, %d allocations\n", prepared_ops, allocations);
}
