# What `cmake --install` gives, and find_package(edgeflow) finds.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Makes `target` the file libedgeflow, known to other projects as edgeflow::`name`.
function(publish_library target name)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME edgeflow EXPORT_NAME ${name})
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  add_library(edgeflow::${name} ALIAS ${target})
  if(NOT SKBUILD)
    install(TARGETS ${target} EXPORT edgeflow)
  endif()
endfunction()

function(install_package)
  set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/edgeflow)
  install(FILES include/edgeflow.h TYPE INCLUDE)
  if(APPLE)
    install(FILES include/module.modulemap TYPE INCLUDE)
  endif()
  install(EXPORT edgeflow NAMESPACE edgeflow:: FILE edgeflow-targets.cmake DESTINATION ${folder})
  write_basic_package_version_file(edgeflow-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES cmake/edgeflow-config.cmake ${PROJECT_BINARY_DIR}/edgeflow-config-version.cmake
    DESTINATION ${folder})
endfunction()
