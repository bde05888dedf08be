// Unlike its neighbours, this file is compiled once, for any processor of the architecture.
#include "kernels/instruction_sets.h"

#include <cstring>

#include "platform/platform.h"

namespace edgeflow {

#define EF_INSTRUCTION_SET(name, floats, integers, needs) \
  namespace floats {                                      \
  void fill_float_kernels(Kernels& kernels);              \
  }                                                       \
  namespace integers {                                    \
  void fill_integer_kernels(Kernels& kernels);            \
  }
#include "kernels/instruction_sets.inc"  // NOLINT(readability-redundant-declaration)
#undef EF_INSTRUCTION_SET

namespace {

using namespace feature;  // NOLINT(google-build-using-namespace)

struct InstructionSet {
  const char* name;
  Features needs;
  // Null for a set that is not in this build.
  void (*fill_floats)(Kernels&);
  void (*fill_integers)(Kernels&);
};

#if EF_ONE_INSTRUCTION_SET
constexpr InstructionSet kSets[] = {
    {EF_QUOTE_EXPANDED(EF_ISA), kNone, EF_ISA::fill_float_kernels, EF_ISA::fill_integer_kernels}};
constexpr char kNames[] = " " EF_QUOTE_EXPANDED(EF_ISA);
#else
constexpr InstructionSet kSets[] = {
#define EF_INSTRUCTION_SET(name, floats, integers, needs)               \
  {name, needs, is_built(needs) ? floats::fill_float_kernels : nullptr, \
   is_built(needs) ? integers::fill_integer_kernels : nullptr},
#include "kernels/instruction_sets.inc"  // NOLINT(readability-duplicate-include)
#undef EF_INSTRUCTION_SET
};

constexpr char kNames[] =
#define EF_INSTRUCTION_SET(name, floats, integers, needs) " " name
#include "kernels/instruction_sets.inc"  // NOLINT(readability-duplicate-include)
#undef EF_INSTRUCTION_SET
    ;
#endif

#if defined(EF_COMPILED_SETS)
constexpr int count_built_sets() {
  int count = 0;
  for (const InstructionSet& set : kSets) count += is_built(set.needs);
  return count;
}
static_assert(count_built_sets() == EF_COMPILED_SETS,
              "cmake/kernels.cmake and kernels/instruction_sets.inc must list the same sets");
#endif

Status find_set(const char* what, const char* name, const InstructionSet*& found) {
  for (const InstructionSet& set : kSets) {
    found = &set;
    if (std::strcmp(set.name, name) == 0) return {};
  }
  return fail(EF_BAD_INPUT, "{} is \"{}\", which is none of:{}", what, name, kNames);
}

bool runs_with(const InstructionSet& set, Features features) {
  return set.fill_floats && includes(features, set.needs);
}

void fill(const InstructionSet& set, Kernels& kernels) {
  kernels.instruction_set = set.name;
  set.fill_floats(kernels);
  set.fill_integers(kernels);
}

}  // namespace

Status choose_kernels(Kernels& kernels) {
  Features allowed = cpu_features();
  if (const char* name = platform::environment("EDGEFLOW_ISA"); name && *name) {
    const InstructionSet* cap = nullptr;
    EF_TRY(find_set("EDGEFLOW_ISA", name, cap));
    // A set of another architecture caps nothing, so that one setting can serve mixed machines.
    if (is_built(cap->needs)) allowed &= cap->needs;
  }
  // The last set needs no feature, so one is always found.
  const InstructionSet* set = kSets;
  while (!runs_with(*set, allowed)) ++set;
  fill(*set, kernels);
  return {};
}

Status find_kernels(const char* instruction_set, Kernels& kernels) {
  const InstructionSet* set = nullptr;
  EF_TRY(find_set("the instruction set", instruction_set, set));
  EF_REQUIRE(runs_with(*set, cpu_features()), "this {} lacks {}",
             set->fill_floats ? "processor" : "build", set->name);
  fill(*set, kernels);
  return {};
}

}  // namespace edgeflow
