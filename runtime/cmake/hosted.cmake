# Targets with files and threads: Linux, Windows, macOS, Android and iOS.

option(EDGEFLOW_PYTHON "Build the Python extension; pip always does" OFF)
option(EDGEFLOW_JAVA "Build libedgeflow_jni, for the classes in java/" ${ANDROID})
option(EDGEFLOW_PORTABLE_ONLY "Leave out the vector kernels" OFF)
option(EDGEFLOW_TESTS "Build the C++ tests" OFF)
set(EDGEFLOW_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined; or thread; or fuzzer")
set(EDGEFLOW_OBJECTS_FROM "" CACHE PATH "A finished build, whose objects this one links")

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)
if(EDGEFLOW_SANITIZE)
  include(cmake/sanitizers.cmake)
elseif(APPLE)
  add_link_options(LINKER:-dead_strip)
elseif(MINGW)
  add_link_options(LINKER:--gc-sections)
elseif(NOT MSVC)
  add_link_options(LINKER:--gc-sections LINKER:--as-needed)
  # Nothing here throws, and exceptions must not pass through. Profilers need RelWithDebInfo.
  target_compile_options(edgeflow_flags INTERFACE
    "$<$<CONFIG:Release,MinSizeRel>:-fno-asynchronous-unwind-tables;-fno-unwind-tables>")
endif()

if(ANDROID)
  # Newer phones have pages of 16 KB, and load only libraries that are aligned to them.
  add_link_options(LINKER:-z,max-page-size=16384)
endif()
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  # Otherwise stat fails on large files, and on file systems with 64-bit inodes.
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()

if(WIN32)
  include(cmake/windows.cmake)
  list(APPEND core_sources src/platform/windows.cc)
else()
  list(APPEND core_sources src/platform/posix.cc)
endif()
if(EDGEFLOW_OBJECTS_FROM)
  file(READ ${EDGEFLOW_OBJECTS_FROM}/objects-${CMAKE_BUILD_TYPE}.txt objects)
else()
  add_library(edgeflow_core OBJECT
    ${core_sources} src/platform/cores.cc src/platform/thread_pool.cc)
  target_link_libraries(edgeflow_core PRIVATE edgeflow_flags)
  set(objects $<TARGET_OBJECTS:edgeflow_core>)
  include(cmake/kernels.cmake)
  file(GENERATE OUTPUT objects-$<CONFIG>.txt CONTENT "${objects}")
endif()

add_library(edgeflow_static STATIC ${objects})
set_target_properties(edgeflow_static PROPERTIES LINKER_LANGUAGE CXX)
# A project in C alone does not know which C++ library to link.
set(cxx_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_libraries INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
if(UNIX AND NOT "m" IN_LIST cxx_libraries)
  list(APPEND cxx_libraries m)
endif()
target_link_libraries(edgeflow_static INTERFACE Threads::Threads
  "$<INSTALL_INTERFACE:${cxx_libraries}>")
publish_library(edgeflow_static static)

if(EDGEFLOW_PYTHON OR SKBUILD)
  add_subdirectory(python)
endif()
if(SKBUILD)
  return()
endif()

# An app on iOS links the static library, and cannot start a program.
if(NOT IOS)
  add_library(edgeflow_shared SHARED ${objects})
  target_link_libraries(edgeflow_shared PRIVATE Threads::Threads)
  # Later versions only add to the interface, so this number stays.
  set_target_properties(edgeflow_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION 0 LINKER_LANGUAGE CXX)
  publish_library(edgeflow_shared edgeflow)

  add_executable(edgeflow-run tools/files.cc tools/npy.cc tools/run.cc)
  target_compile_options(edgeflow-run PRIVATE ${warnings} $<$<CONFIG:Release>:-Os>)
  target_link_libraries(edgeflow-run PRIVATE edgeflow_static)
  install(TARGETS edgeflow-run)
  if(WIN32)
    make_dll(edgeflow_shared)
    add_manifest(edgeflow-run)
  endif()
endif()
if(EDGEFLOW_JAVA)
  add_subdirectory(java)
endif()
if(EDGEFLOW_TESTS)
  add_subdirectory(tests)
endif()
install_package()
install_pkg_config(${cxx_libraries})
