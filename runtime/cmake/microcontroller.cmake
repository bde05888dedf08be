# No operating system, threads or heap. The library needs no C++ library, so firmware links it as C.

target_compile_definitions(edgeflow_flags INTERFACE
  EF_HAS_THREADS=0 EF_SMALL_MEMORY=1 EF_ONE_INSTRUCTION_SET=1 EF_ISA=portable)
target_compile_options(edgeflow_flags INTERFACE -fno-threadsafe-statics)

add_library(edgeflow_static STATIC ${core_sources} ${kernel_sources} src/platform/bare.cc)
target_link_libraries(edgeflow_static PRIVATE $<BUILD_INTERFACE:edgeflow_flags>)
publish_library(edgeflow_static static)
install_package()
