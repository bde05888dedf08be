# The kernels, compiled once for each instruction set of the target. Appends them to `objects`.

macro(add_kernels isa)
  string(TOUPPER ${isa} upper)
  add_library(edgeflow_${isa} OBJECT ${kernel_sources})
  target_link_libraries(edgeflow_${isa} PRIVATE edgeflow_flags)
  target_compile_definitions(edgeflow_${isa} PRIVATE EF_ISA_${upper})
  target_compile_options(edgeflow_${isa} PRIVATE ${ARGN})
  list(APPEND objects $<TARGET_OBJECTS:edgeflow_${isa}>)
endmacro()

add_kernels(portable)
if(EDGEFLOW_PORTABLE_ONLY)
  target_compile_definitions(edgeflow_flags INTERFACE EF_PORTABLE_ONLY)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 -mavx2 -mfma -mf16c)
  add_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_definitions(edgeflow_flags INTERFACE EF_WITH_NEON)
  # GCC's scheduling before register allocation makes the tiles spill.
  add_kernels(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
