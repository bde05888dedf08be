cmake_minimum_required(VERSION 3.21)

file(STRINGS include/edgeflow.h version REGEX "^#define EF_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version REPLACE "[^0-9]" "")
list(JOIN version . version)
# With Microsoft's libraries, project() would choose Debug.
if(NOT DEFINED ENV{CMAKE_BUILD_TYPE})
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo, MinSizeRel or Debug")
endif()
project(edgeflow VERSION ${version} LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Clang's driver in the style of MSVC takes GCC's options after a prefix, and has its own for some.
if(MSVC)
  set(gcc_style /clang:)
  set(warnings /W4)
  set(plain_cxx /EHs-c- /GR- /permissive-)
else()
  set(gcc_style "")
  set(warnings -Wall -Wextra)
  set(plain_cxx -fno-exceptions -fno-rtti)
endif()

# Contraction would fuse a multiply and an add on some targets only, and so change the bits.
# Ops move elements of any type through pointers to float, so aliasing is not strict.
# A switch that lacks a case is an error, so that no kernel forgets a new value of an enum.
add_library(edgeflow_flags INTERFACE)
target_include_directories(edgeflow_flags INTERFACE include src)
target_compile_options(edgeflow_flags INTERFACE
  ${gcc_style}-ffp-contract=off ${gcc_style}-fno-math-errno -fno-strict-aliasing ${plain_cxx}
  ${gcc_style}-ffunction-sections ${gcc_style}-fdata-sections ${warnings} -Werror=switch
  $<$<CONFIG:Release>:-O2>)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
  src/api/*.cc src/base/*.cc src/executor/*.cc src/model/*.cc src/ops/*.cc src/pipeline/*.cc
  src/scalar/*.cc)
list(APPEND core_sources src/kernels/instruction_sets.cc
  src/platform/cpu.cc src/platform/crc32c.cc src/platform/heap.cc)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/kernels/*.cc)
list(FILTER kernel_sources EXCLUDE REGEX "/instruction_sets.cc$|/kernels/cortex_m/")
set(vectorized_sources src/scalar/convert.cc src/kernels/random.cc)
set_source_files_properties(${vectorized_sources}
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:${gcc_style}-O3>)

include(cmake/text.cmake)
include(cmake/package.cmake)

# Each of these adds its own part of src/platform, and says what is built.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "wasm32")
  include(cmake/wasm.cmake)
elseif(CMAKE_SYSTEM_NAME STREQUAL "Generic")
  include(cmake/microcontroller.cmake)
else()
  include(cmake/hosted.cmake)
endif()
