# No operating system, threads or heap. The library needs no C++ library, so firmware links it as C.

target_compile_definitions(edgeflow_flags INTERFACE
  EF_HAS_THREADS=0 EF_SMALL_MEMORY=1 EF_ONE_INSTRUCTION_SET=1 EF_ISA=portable)
# Helium's vectors flush denormals, so the compiler must not move float arithmetic into them.
target_compile_options(edgeflow_flags INTERFACE
  -fno-threadsafe-statics -fno-tree-vectorize -fno-tree-slp-vectorize)

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !__ARM_FEATURE_SIMD32 || !__thumb2__ || __ARM_BIG_ENDIAN
  #error
  #endif
  int main() {}" EDGEFLOW_HAS_DSP)
if(EDGEFLOW_HAS_DSP AND NOT EDGEFLOW_PORTABLE_ONLY)
  file(GLOB cortex_m_sources CONFIGURE_DEPENDS src/kernels/cortex_m/*.cc)
  list(APPEND kernel_sources ${cortex_m_sources})
  target_compile_definitions(edgeflow_flags INTERFACE EF_CORTEX_M_KERNELS=1)
  # Their loops need every register, in any type of build. GCC's scheduling before register
  # allocation would make them spill.
  set_source_files_properties(${cortex_m_sources} PROPERTIES COMPILE_OPTIONS
    "-O2;-fomit-frame-pointer;$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>")
endif()

# With Helium, GNU as 2.40 cannot tell the conditional `vcvtne` from a predicated `vcvtn`.
check_cxx_source_compiles("int main() { return __ARM_FEATURE_MVE; }" EDGEFLOW_HAS_HELIUM)
if(EDGEFLOW_HAS_HELIUM)
  target_compile_options(edgeflow_flags INTERFACE $<$<CXX_COMPILER_ID:GNU>:-fno-if-conversion2>)
endif()

add_library(edgeflow_static STATIC ${core_sources} ${kernel_sources} src/platform/bare.cc)
target_link_libraries(edgeflow_static PRIVATE $<BUILD_INTERFACE:edgeflow_flags>)
publish_library(edgeflow_static static)
install_package()
