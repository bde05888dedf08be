/* The little that main.c needs of a board. Files are the debugger's or the emulator's. */
#ifndef BOARD_H_
#define BOARD_H_

#include <stddef.h>

void board_print(const char* text);
void board_print_number(size_t number);
_Noreturn void board_exit(int status);

/* Negative if the file cannot be opened. */
int board_open(const char* path, int for_writing);
/* These give whether all of `size` was moved. */
int board_read(int file, void* bytes, size_t size);
int board_write(int file, const void* bytes, size_t size);

/* The most stack that has been in use since reset, in bytes. */
size_t board_stack_used(void);

#endif
