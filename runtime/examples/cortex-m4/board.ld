/* A small part of the memory of qemu's mps2-an386. Firmware that needs more does not link. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 100000
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64000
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
