/* A small part of the memory of qemu's boards. Firmware that needs more does not link, unless the
 * linker is given --defsym=flash_bytes=N or --defsym=ram_bytes=N. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = DEFINED(flash_bytes) ? flash_bytes : 100000
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = DEFINED(ram_bytes) ? ram_bytes : 64000
}

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH

  /* First, so that an overflow leaves the RAM rather than writing over data. */
  .stack (NOLOAD) : { stack_start = .; . += 8K; stack_end = .; } > RAM
  .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
  data_in_flash = LOADADDR(.data);
  .bss (NOLOAD) : { *(.bss*) *(COMMON) zeros_end = .; } > RAM
}
