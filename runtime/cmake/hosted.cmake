# Targets with files and threads: Linux, macOS, Android and iOS.

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

add_library(edgeflow_core OBJECT ${core_sources} src/platform/posix.cc src/platform/thread_pool.cc)
target_link_libraries(edgeflow_core PRIVATE edgeflow_flags)
set(objects $<TARGET_OBJECTS:edgeflow_core>)
include(cmake/kernels.cmake)

add_library(edgeflow_static STATIC ${objects})
target_include_directories(edgeflow_static INTERFACE include)
target_link_libraries(edgeflow_static INTERFACE Threads::Threads)

if(EDGEFLOW_PYTHON)
  add_subdirectory(python)
endif()
