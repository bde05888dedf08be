/* Classifies the 28x28 float32 images in images.bin, and writes their scores to scores.bin.
 * `edgeflow embed digits.eflow` writes digits.c and digits.h. */
#include <edgeflow.h>

#include "board.h"
#include "digits.h"

static char arena[DIGITS_ARENA_BYTES];
static float image[28 * 28];

static void require(int condition, const char* problem) {
  if (condition) return;
  board_print(problem);
  board_print("\n");
  board_exit(1);
}

static void check(ef_status status) { require(status == EF_OK, ef_last_error()); }

static void report(const char* what, size_t number) {
  board_print(what);
  board_print_number(number);
  board_print("\n");
}

int main(void) {
  ef_model* model;
  ef_interpreter* interpreter;
  check(ef_model_from_bytes(digits_model, sizeof(digits_model), 0, arena, sizeof(arena), &model));
  const size_t used = ef_model_memory(model);
  check(ef_interpreter_create(model, 1, arena + used, sizeof(arena) - used, &interpreter));

  size_t passed;
  size_t total;
  check(ef_interpreter_self_test(interpreter, &passed, &total));
  require(passed == total, "the self-test failed");
  report("self-tests passed: ", passed);

  const int images = board_open("images.bin", 0);
  const int scores = board_open("scores.bin", 1);
  require(images >= 0 && scores >= 0, "cannot open images.bin and scores.bin");
  while (board_read(images, image, sizeof(image))) {
    const ef_tensor input = {EF_FLOAT32, 4, {1, 28, 28, 1}, image};
    ef_tensor output;
    check(ef_interpreter_run(interpreter, 0, &input, 1, &output, 1));
    require(board_write(scores, output.data, 10 * sizeof(float)), "cannot write scores.bin");
  }
  report("arena bytes used: ", used + ef_interpreter_memory(interpreter));
  report("stack bytes used: ", board_stack_used());
  return 0;
}
