/* Start-up code for a Cortex-M4, M7 or M55, and Arm's semihosting. */
#include "board.h"

#include <stdint.h>
#include <string.h>

/* From board.ld. */
extern char stack_start[], stack_end[], data_start[], data_end[], data_in_flash[], zeros_end[];

int main(void);

enum { OPEN = 0x01, PRINT = 0x04, WRITE = 0x05, READ = 0x06, EXIT = 0x20 };
enum { READ_BINARY = 1, WRITE_BINARY = 5, APPLICATION_EXIT = 0x20026 };
enum { UNTOUCHED = 0x5A };

static int ask_host(int operation, const void* argument) {
  register int result __asm__("r0") = operation;
  register const void* block __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(result) : "r"(block) : "memory");
  return result;
}

void board_print(const char* text) { ask_host(PRINT, text); }

void board_print_number(size_t number) {
  if (number >= 10) board_print_number(number / 10);
  board_print((const char[]){(char)('0' + number % 10), 0});
}

void board_exit(int status) {
  for (;;) ask_host(EXIT, (const int[]){APPLICATION_EXIT, status});
}

int board_open(const char* path, int for_writing) {
  const uintptr_t mode = for_writing ? WRITE_BINARY : READ_BINARY;
  return ask_host(OPEN, (const uintptr_t[]){(uintptr_t)path, mode, strlen(path)});
}

int board_read(int file, void* bytes, size_t size) {
  return ask_host(READ, (const uintptr_t[]){(uintptr_t)file, (uintptr_t)bytes, size}) == 0;
}

int board_write(int file, const void* bytes, size_t size) {
  return ask_host(WRITE, (const uintptr_t[]){(uintptr_t)file, (uintptr_t)bytes, size}) == 0;
}

size_t board_stack_used(void) {
  const char* lowest = stack_start;
  while (*lowest == UNTOUCHED) ++lowest;
  return (size_t)(stack_end - lowest);
}

static void reset(void) {
  *(volatile uint32_t*)0xE000ED88 |= 0xF << 20; /* turns the floating-point unit on */
  __asm__ volatile("dsb; isb");
  memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
  memset(data_end, 0, (size_t)(zeros_end - data_end));
  memset(stack_start, UNTOUCHED, (size_t)(stack_end - stack_start) - 256);
  board_exit(main());
}

static void fault(void) {
  board_print("hard fault\n");
  board_exit(3);
}

__attribute__((section(".vectors"), used)) static const struct {
  char* stack;
  void (*handlers[3])(void);
} vectors = {stack_end, {reset, fault, fault}};
