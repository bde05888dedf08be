// Fills a table of kernels from the processor's features.
#pragma once

#include "base/status.h"
#include "kernels/table.h"
#include "platform/cpu.h"

namespace edgeflow {

// The fastest instruction set that the processor runs. If the variable EDGEFLOW_ISA names a set,
// only the features of that one may be used. It fails if the variable names none.
Status choose_kernels(Kernels& kernels);
// Exactly the named set, or a failure that says why not.
Status find_kernels(const char* instruction_set, Kernels& kernels);

// Whether this build holds the kernels of a set that needs these features.
constexpr bool is_built([[maybe_unused]] Features needs) {
#if defined(EF_PORTABLE_ONLY)
  return needs == feature::kNone;
#else
  return includes(feature::kOfThisArchitecture, needs);
#endif
}

}  // namespace edgeflow
