/* Runs one model, and counts the instructions of a run. count.py writes model.h and input.h.
 *
 * With -icount, qemu's clock advances by the same step for every instruction. So SysTick counts
 * instructions, and a loop of known length tells how many there are in a tick. */
#include <edgeflow.h>
#include <stdint.h>

#include "board.h"
#include "input.h"
#include "model.h"

#define SYSTICK_CONTROL (*(volatile uint32_t*)0xE000E010)
#define SYSTICK_RELOAD (*(volatile uint32_t*)0xE000E014)
#define SYSTICK_VALUE (*(volatile uint32_t*)0xE000E018)

enum { ON_PROCESSOR_CLOCK = 5, HAS_WRAPPED = 1 << 16, MOST_TICKS = 0xFFFFFF, TURNS = 1000000 };

static char arena[MODEL_ARENA_BYTES];

static void require(int condition, const char* problem) {
  if (condition) return;
  board_print(problem);
  board_exit(1);
}

static void check(ef_status status) { require(status == EF_OK, ef_last_error()); }

static void start_counting(void) {
  SYSTICK_RELOAD = MOST_TICKS;
  SYSTICK_VALUE = 0;
  SYSTICK_CONTROL = ON_PROCESSOR_CLOCK;
}

static uint32_t ticks(void) {
  const uint32_t remaining = SYSTICK_VALUE;
  require(!(SYSTICK_CONTROL & HAS_WRAPPED), "the run is too long to count");
  return MOST_TICKS - remaining;
}

static uint32_t ticks_of_two_instructions(uint32_t turns) {
  start_counting();
  __asm__ volatile("1: subs %0, #1; bne 1b" : "+r"(turns) : : "cc");
  return ticks();
}

static void report(const char* what, size_t number) {
  board_print(what);
  board_print_number(number);
  board_print("\n");
}

int main(void) {
  ef_model* model;
  ef_interpreter* interpreter;
  check(ef_model_from_bytes(model_model, sizeof(model_model), 0, arena, sizeof(arena), &model));
  const size_t used = ef_model_memory(model);
  check(ef_interpreter_create(model, 1, arena + used, sizeof(arena) - used, &interpreter));

  const uint32_t loop_ticks = ticks_of_two_instructions(TURNS);
  ef_tensor output;
  /* The first run also plans. */
  for (int run = 0; run < 2; ++run) {
    start_counting();
    check(ef_interpreter_run(interpreter, 0, &input, 1, &output, 1));
    report(run ? "instructions " : "first_instructions ", 2ULL * TURNS * ticks() / loop_ticks);
  }
  report("arena_used ", used + ef_interpreter_memory(interpreter));
  report("stack ", board_stack_used());
  require(board_write(board_open("output.bin", 1), output.data, OUTPUT_BYTES), "cannot write");
  return 0;
}
