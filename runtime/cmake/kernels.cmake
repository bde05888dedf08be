# The kernels, compiled once for each instruction set of the target. Appends them to `objects`, and
# the sets' names to `instruction_sets`.

set(all_kernels ${kernel_sources})
# For a set that adds nothing for floats. The integer kernels also call `activate`.
set(integer_kernels ${kernel_sources})
list(FILTER integer_kernels INCLUDE REGEX "/kernels/(integer/[^/]*|activation.cc)$")

# `isa` is a folder in src/simd, `kernels` names one of the two lists above, and the compiler's
# options follow.
macro(add_kernels isa kernels)
  add_library(edgeflow_${isa} OBJECT ${${kernels}})
  target_link_libraries(edgeflow_${isa} PRIVATE edgeflow_flags)
  target_compile_definitions(edgeflow_${isa} PRIVATE EF_ISA=${isa})
  target_compile_options(edgeflow_${isa} PRIVATE ${ARGN})
  list(APPEND objects $<TARGET_OBJECTS:edgeflow_${isa}>)
  list(APPEND instruction_sets ${isa})
endmacro()

set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(APPLE AND CMAKE_OSX_ARCHITECTURES)
  list(LENGTH CMAKE_OSX_ARCHITECTURES count)
  if(count GREATER 1)
    message(FATAL_ERROR "Build one architecture at a time, and join the results with lipo")
  endif()
  set(processor ${CMAKE_OSX_ARCHITECTURES})
endif()

# Raspberry Pi OS may run 32-bit programs on a 64-bit kernel, which calls itself aarch64.
if(processor MATCHES "^(arm|aarch64)" AND CMAKE_SIZEOF_VOID_P EQUAL 4)
  set(is_arm32 TRUE)
  # Clang would turn plain floats into NEON's, which flush denormals.
  target_compile_options(edgeflow_flags INTERFACE -Wno-psabi
    "$<$<CXX_COMPILER_ID:Clang>:-fno-vectorize;-fno-slp-vectorize>")
  # Their -O3 comes later on the command line, where it would turn vectorizing on again.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    set_source_files_properties(${vectorized_sources} PROPERTIES COMPILE_OPTIONS "")
  endif()
endif()

add_kernels(portable all_kernels)
if(EDGEFLOW_PORTABLE_ONLY)
  target_compile_definitions(edgeflow_flags INTERFACE EF_PORTABLE_ONLY)
elseif(processor MATCHES "x86_64|AMD64")
  # By default GCC allocates registers loop by loop, and parks addresses in vector registers. Either
  # makes the tiles spill.
  set(allocation "$<$<CXX_COMPILER_ID:GNU>:-fira-region=one;-mtune=skylake>")
  set(avx2 -mavx2 -mfma -mf16c "${allocation}")
  add_kernels(avx2 all_kernels ${avx2})
  add_kernels(avxvnni integer_kernels ${avx2})
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c "${allocation}")
  add_kernels(avx512 all_kernels ${avx512})
  add_kernels(avx512vnni integer_kernels ${avx512})
elseif(is_arm32)
  add_kernels(vfpv4 all_kernels -march=armv7-a -mfpu=vfpv4-d16)
  add_kernels(neon32 integer_kernels -march=armv7-a -mfpu=neon)
  add_kernels(neon32fma integer_kernels -march=armv7-a -mfpu=neon-vfpv4)
elseif(processor MATCHES "aarch64|arm64")
  # GCC's scheduling before register allocation makes the tiles spill. Afterwards, with registers
  # renamed, it can still move loads ahead of their uses, which in-order cores need.
  set(scheduling -fno-schedule-insns -frename-registers -mtune=cortex-a53)
  add_kernels(neon all_kernels "$<$<CXX_COMPILER_ID:GNU>:${scheduling}>")
endif()

# This file checks that its table has a row for each of them.
list(LENGTH instruction_sets count)
set_source_files_properties(src/kernels/instruction_sets.cc
  PROPERTIES COMPILE_DEFINITIONS EF_COMPILED_SETS=${count})
