cmake_minimum_required(VERSION 3.21)
project(edgeflow VERSION 0.1.0 LANGUAGES CXX)

option(EDGEFLOW_PYTHON "Build the Python extension" ${SKBUILD})
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction would fuse a multiply and an add on some targets only, and so change the bits.
# Ops move elements of any type through pointers to float, so aliasing is not strict.
add_library(edgeflow_flags INTERFACE)
target_include_directories(edgeflow_flags INTERFACE include src)
target_compile_options(edgeflow_flags INTERFACE
  -ffp-contract=off -fno-math-errno -fno-strict-aliasing -fno-exceptions -fno-rtti
  -ffunction-sections -fdata-sections -Wall -Wextra $<$<CONFIG:Release>:-O2>)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
  src/api/*.cc src/base/*.cc src/executor/*.cc src/model/*.cc src/ops/*.cc src/platform/*.cc
  src/scalar/*.cc)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/kernels/*.cc)
set_source_files_properties(src/scalar/convert.cc src/kernels/random.cc
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

add_library(edgeflow_core OBJECT ${core_sources})
target_link_libraries(edgeflow_core PRIVATE edgeflow_flags)
set(objects $<TARGET_OBJECTS:edgeflow_core>)

# Compiles every kernel for one instruction set.
macro(add_kernels isa)
  string(TOUPPER ${isa} upper)
  add_library(edgeflow_${isa} OBJECT ${kernel_sources})
  target_link_libraries(edgeflow_${isa} PRIVATE edgeflow_flags)
  target_compile_definitions(edgeflow_${isa} PRIVATE EF_ISA_${upper})
  target_compile_options(edgeflow_${isa} PRIVATE ${ARGN})
  list(APPEND objects $<TARGET_OBJECTS:edgeflow_${isa}>)
endmacro()

add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 -mavx2 -mfma -mf16c)
  add_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
endif()

find_package(Threads REQUIRED)
add_library(edgeflow_static STATIC ${objects})
target_include_directories(edgeflow_static INTERFACE include)
target_link_libraries(edgeflow_static INTERFACE Threads::Threads)

if(EDGEFLOW_PYTHON)
  add_subdirectory(python)
endif()
