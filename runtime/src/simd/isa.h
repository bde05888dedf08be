// The instruction set that a file is being compiled for.
//
// The build compiles each kernel once for each instruction set, and names the set in EF_ISA. That
// name is the kernels' namespace, and the folder in simd/ that holds the set's headers.
#pragma once

// The rest of the runtime is compiled once. It sees the kernels' declarations in a namespace where
// none is defined, so it can only call them through kernels/table.h.
#ifndef EF_ISA
#define EF_ISA any_isa
#endif

#define EF_QUOTE(text) #text
#define EF_QUOTE_EXPANDED(text) EF_QUOTE(text)
// clang-format off
#define EF_ISA_HEADER(file) EF_QUOTE_EXPANDED(simd/EF_ISA/file)  // NOLINT(bugprone-macro-parentheses)
// clang-format on
