/* classify MODEL INPUT: prints the best class for one sample, given as a file of raw float32. */
#include <edgeflow.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int condition, const char* problem) {
  if (condition) return;
  fprintf(stderr, "%s\n", problem);
  exit(2);
}

static void check(ef_status status) { require(status == EF_OK, ef_last_error()); }

int main(int argc, char** argv) {
  require(argc == 3, "usage: classify MODEL INPUT");
  ef_model* model;
  ef_interpreter* interpreter;
  ef_port port;
  check(ef_model_open(argv[1], 0, &model));
  check(ef_interpreter_create(model, /*threads=*/0, NULL, 0, &interpreter));
  check(ef_model_input(model, /*signature=*/0, 0, &port));

  ef_tensor input = {.type = EF_FLOAT32, .rank = port.rank};
  size_t count = 1;
  for (int axis = 0; axis < port.rank; ++axis) {
    input.shape[axis] = port.shape[axis] < 0 ? 1 : port.shape[axis];
    count *= (size_t)input.shape[axis];
  }
  float* sample = calloc(count, sizeof(float));
  FILE* file = fopen(argv[2], "rb");
  require(sample && file && fread(sample, sizeof(float), count, file) == count,
          "cannot read a whole sample");
  fclose(file);
  input.data = sample;

  ef_tensor output;
  check(ef_interpreter_run(interpreter, /*signature=*/0, &input, 1, &output, 1));
  require(output.type == EF_FLOAT32 && output.rank == 2, "the output is not a row of scores");
  const float* scores = output.data;
  int best = 0;
  for (int i = 1; i < output.shape[1]; ++i) best = scores[i] > scores[best] ? i : best;
  printf("class %d, score %g\n", best, scores[best]);

  free(sample);
  ef_interpreter_free(interpreter);
  ef_model_free(model);
  return 0;
}
