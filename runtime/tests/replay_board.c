/* Starts `replay` on one of qemu's boards, with newlib's semihosting files and the 16 MB at
 * LARGE_RAM. */
#include <stddef.h>
#include <stdint.h>

void _start(void);
void _exit(int status);

static void reset(void) {
  *(volatile uint32_t*)0xE000ED88 |= 0xF << 20; /* turns the floating-point unit on */
  __asm__ volatile("dsb; isb");
  _start();
}

static void fault(void) { _exit(3); }

__attribute__((section(".vectors"))) void (*const vectors[])(void) = {(void (*)(void))0x20080000,
                                                                      reset, fault, fault};

/* The top megabyte is left to the stack, which newlib's start-up code moves there. */
void* _sbrk(ptrdiff_t size) {
  static char* next = (char*)LARGE_RAM;
  if (size > (char*)LARGE_RAM + 0xF00000 - next) return (void*)-1;
  next += size;
  return next - size;
}
