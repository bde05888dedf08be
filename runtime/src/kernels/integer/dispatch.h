// Which instruction set's kernels on bytes run.
#pragma once

#include "kernels/dispatch.h"

#if defined(__x86_64__) && !defined(EF_PORTABLE_ONLY)
#define EF_INTEGER_KERNEL(name) \
  (active_isa() == Isa::kAvx512Vnni ? avx512vnni::name : EF_KERNEL(name))
#else
#define EF_INTEGER_KERNEL(name) EF_KERNEL(name)
#endif
