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

# The arguments are the system's libraries that the static library needs.
function(install_pkg_config)
  list(TRANSFORM ARGN PREPEND -l OUTPUT_VARIABLE static_flags)
  list(APPEND static_flags -pthread)
  list(JOIN static_flags " " static_flags)
  file(RELATIVE_PATH include_from_pkgconfig
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/edgeflow.pc.in edgeflow.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/edgeflow.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
