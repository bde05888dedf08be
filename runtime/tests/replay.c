/* replay REQUESTS RESULTS THREADS: runs models for tests/support/replay.py, which has the layout of
 * both files. It needs only C's library, so it runs on a microcontroller under an emulator too.
 * With 0 for THREADS, the model and the interpreter get the memory that each request states. */
#include <edgeflow.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE* requests;
static FILE* results;

static void require(int condition, const char* problem) {
  if (condition) return;
  fprintf(stderr, "replay: %s\n", problem);
  exit(2);
}

static void check(ef_status status) { require(status == EF_OK, ef_last_error()); }

/* No larger than asked for, so that a sanitizer sees a read past the end. */
static void* allocate(size_t size) {
  void* block = malloc(size ? size : 1);
  require(block != NULL, "out of memory");
  return block;
}

static size_t read_number(void) {
  uint64_t number = 0;
  require(fread(&number, sizeof(number), 1, requests) == 1, "the requests are cut short");
  return (size_t)number;
}

static void* read_bytes(size_t* size) {
  *size = read_number();
  void* bytes = allocate(*size);
  require(fread(bytes, 1, *size, requests) == *size, "the requests are cut short");
  return bytes;
}

static void write_number(uint64_t number) { fwrite(&number, sizeof(number), 1, results); }

static void write_bytes(const void* bytes, size_t size) {
  write_number(size);
  if (size) fwrite(bytes, 1, size, results);
}

static void read_tensor(ef_tensor* tensor) {
  size_t size = 0;
  tensor->type = (ef_type)read_number();
  tensor->rank = (int32_t)read_number();
  for (int axis = 0; axis < tensor->rank; ++axis) tensor->shape[axis] = (int64_t)read_number();
  tensor->data = read_bytes(&size);
}

static void write_tensor(const ef_tensor* tensor) {
  size_t size = ef_type_size(tensor->type);
  write_number(tensor->type);
  write_number((uint64_t)tensor->rank);
  for (int axis = 0; axis < tensor->rank; ++axis) {
    write_number((uint64_t)tensor->shape[axis]);
    size *= (size_t)tensor->shape[axis];
  }
  write_bytes(tensor->data, size);
}

static void replay_run(const ef_model* model, ef_interpreter* interpreter) {
  const size_t index = read_number();
  ef_signature signature;
  check(ef_model_signature(model, index, &signature));
  ef_tensor* inputs = allocate(signature.input_count * sizeof(ef_tensor));
  ef_tensor* outputs = allocate(signature.output_count * sizeof(ef_tensor));
  for (size_t i = 0; i < signature.input_count; ++i) read_tensor(&inputs[i]);
  const ef_status status = ef_interpreter_run(interpreter, index, inputs, signature.input_count,
                                              outputs, signature.output_count);
  write_number(status);
  if (status == EF_OK) {
    write_number(signature.output_count);
    for (size_t i = 0; i < signature.output_count; ++i) write_tensor(&outputs[i]);
  } else {
    write_bytes(ef_last_error(), strlen(ef_last_error()));
  }
  for (size_t i = 0; i < signature.input_count; ++i) free((void*)inputs[i].data);
  free(inputs);
  free(outputs);
}

static void replay_model(int threads) {
  size_t size = 0;
  void* bytes = read_bytes(&size);
  const size_t arena_size = read_number();
  char* arena = threads ? NULL : allocate(arena_size);
  ef_model* model = NULL;
  ef_interpreter* interpreter = NULL;
  check(ef_model_from_bytes(bytes, size, 0, arena, arena_size, &model));
  const size_t used = ef_model_memory(model);
  check(ef_interpreter_create(model, threads ? threads : 1, arena ? arena + used : NULL,
                              arena_size - used, &interpreter));
  for (size_t runs = read_number(); runs > 0; --runs) replay_run(model, interpreter);
  ef_interpreter_free(interpreter);
  ef_model_free(model);
  free(arena);
  free(bytes);
}

int main(int argc, char** argv) {
  require(argc == 4, "usage: replay REQUESTS RESULTS THREADS");
  requests = fopen(argv[1], "rb");
  results = fopen(argv[2], "wb");
  require(requests && results, "cannot open the files");
  for (size_t models = read_number(); models > 0; --models) {
    replay_model((int)strtol(argv[3], NULL, 10));
  }
  fclose(requests);
  require(fclose(results) == 0, "cannot write the results");
  puts(ef_instruction_set());
  return 0;
}
