# Defines edgeflow::edgeflow, the shared library, where there is one, and edgeflow::static.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Generic")
  include(CMakeFindDependencyMacro)
  find_dependency(Threads)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/edgeflow-targets.cmake)
