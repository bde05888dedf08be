// What the target has. The defaults suit a computer or a phone, and runtime/cmake sets the others.
// Files, the heap and the clock need no switch: they come with the source in platform/ that is
// linked.
#pragma once

// 0 where there is one thread, so that there is no pool and no thread-local storage.
#ifndef EF_HAS_THREADS
#define EF_HAS_THREADS 1
#endif

// 1 where memory is counted in kilobytes, so that buffers are made small at some cost in speed.
#ifndef EF_SMALL_MEMORY
#define EF_SMALL_MEMORY 0
#endif

// 1 where the build holds the kernels of EF_ISA alone, so that nothing is chosen at run time.
#ifndef EF_ONE_INSTRUCTION_SET
#define EF_ONE_INSTRUCTION_SET 0
#endif

// 1 where the integer kernels of kernels/cortex_m take the place of the portable ones.
#ifndef EF_CORTEX_M_KERNELS
#define EF_CORTEX_M_KERNELS 0
#endif
