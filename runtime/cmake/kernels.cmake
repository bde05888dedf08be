# The kernels, compiled once for each instruction set of the target. Appends them to `objects`.

macro(add_kernels isa)
  string(TOUPPER ${isa} upper)
  add_library(edgeflow_${isa} OBJECT ${kernel_sources})
  target_link_libraries(edgeflow_${isa} PRIVATE edgeflow_flags)
  target_compile_definitions(edgeflow_${isa} PRIVATE EF_ISA_${upper})
  target_compile_options(edgeflow_${isa} PRIVATE ${ARGN})
  list(APPEND objects $<TARGET_OBJECTS:edgeflow_${isa}>)
endmacro()

set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(APPLE AND CMAKE_OSX_ARCHITECTURES)
  list(LENGTH CMAKE_OSX_ARCHITECTURES count)
  if(count GREATER 1)
    message(FATAL_ERROR "Build one architecture at a time, and join the results with lipo")
  endif()
  set(processor ${CMAKE_OSX_ARCHITECTURES})
endif()

add_kernels(portable)
if(EDGEFLOW_PORTABLE_ONLY)
  target_compile_definitions(edgeflow_flags INTERFACE EF_PORTABLE_ONLY)
elseif(processor MATCHES "x86_64|AMD64")
  add_kernels(avx2 -mavx2 -mfma -mf16c)
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
  add_kernels(avx512 ${avx512})
  # VNNI changes only the kernels on bytes, which also call `activate`.
  list(FILTER kernel_sources INCLUDE REGEX "/kernels/(integer/[^/]*|activation.cc)$")
  add_kernels(avx512vnni ${avx512})
elseif(processor MATCHES "aarch64|arm64")
  target_compile_definitions(edgeflow_flags INTERFACE EF_WITH_NEON)
  # GCC's scheduling before register allocation makes the tiles spill. Afterwards, with registers
  # renamed, it can still move loads ahead of their uses, which in-order cores need.
  set(scheduling -fno-schedule-insns -frename-registers -mtune=cortex-a53)
  add_kernels(neon "$<$<CXX_COMPILER_ID:GNU>:${scheduling}>")
endif()
