// Each file in kernels/ is compiled once for each instruction set, into that set's namespace.
// Kernels know pointers and strides, not tensors. Strides count elements.
#pragma once

#include "base/index.h"
#include "platform/cpu.h"

#if defined(__x86_64__) && !defined(EF_PORTABLE_ONLY)
#define EF_DECLARE_KERNELS(...) \
  namespace portable {          \
  __VA_ARGS__                   \
  }                             \
  namespace avx2 {              \
  __VA_ARGS__                   \
  }                             \
  namespace avx512 {            \
  __VA_ARGS__                   \
  }                             \
  namespace avx512vnni {        \
  __VA_ARGS__                   \
  }
#define EF_KERNEL(name)                        \
  (active_isa() >= Isa::kAvx512 ? avx512::name \
   : active_isa() == Isa::kAvx2 ? avx2::name   \
                                : portable::name)
#elif defined(EF_WITH_NEON)
#define EF_DECLARE_KERNELS(...) \
  namespace portable {          \
  __VA_ARGS__                   \
  }                             \
  namespace neon {              \
  __VA_ARGS__                   \
  }
#define EF_KERNEL(name) (active_isa() == Isa::kNeon ? neon::name : portable::name)
#elif defined(EF_WITH_WASM)
#define EF_DECLARE_KERNELS(...) \
  namespace wasm {              \
  __VA_ARGS__                   \
  }
#define EF_KERNEL(name) (wasm::name)
#else
#define EF_DECLARE_KERNELS(...) \
  namespace portable {          \
  __VA_ARGS__                   \
  }
#define EF_KERNEL(name) (portable::name)
#endif
