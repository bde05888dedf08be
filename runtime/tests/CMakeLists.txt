# tests/runtime and tests/devices, at the top of the repository, build and start these.

if(NOT EDGEFLOW_TEXT)
  message(FATAL_ERROR "The C++ tests need EDGEFLOW_TEXT")
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
link_libraries(edgeflow_static)
add_compile_options(${warnings} -Wno-format-zero-length $<$<CONFIG:Release>:-O1>)

add_executable(answer answer.c)
add_executable(replay replay.c)
if(EDGEFLOW_TEXT)
  add_executable(converse converse.c)
endif()
if(EDGEFLOW_SANITIZE STREQUAL "fuzzer")
  add_executable(fuzz_model fuzz_model.cc)
  target_link_options(fuzz_model PRIVATE -fsanitize=fuzzer)
endif()

add_executable(generator_test generator_test.cc)
add_executable(interface_test interface_test.cc)
add_executable(process_test process_test.cc)
add_executable(kernel_test kernel_test.cc)
add_executable(simd_test simd_test.cc)
target_link_libraries(kernel_test PRIVATE edgeflow_flags)
target_link_libraries(simd_test PRIVATE edgeflow_flags)

if(WIN32)
  add_executable(windows_test windows_test.cc)
  set_target_properties(windows_test PROPERTIES LINK_LIBRARIES edgeflow_shared)
  target_link_options(windows_test PRIVATE $<$<BOOL:${MINGW}>:-municode>)
else()
  add_executable(cores_test cores_test.cc)
  target_link_libraries(cores_test PRIVATE edgeflow_flags)
endif()
if(NOT WIN32 AND CMAKE_SIZEOF_VOID_P EQUAL 8)  # the wrapped names spell out 64-bit types
  add_executable(decoding_test decoding_test.cc)
  target_link_libraries(decoding_test PRIVATE edgeflow_flags)
  target_link_options(decoding_test PRIVATE
    LINKER:--wrap=_ZN8edgeflow2Op7prepareEv,--wrap=_ZN8edgeflow8platform8allocateEl)
endif()

# The probe is compiled as the kernels are, once for each instruction set.
foreach(isa ${instruction_sets})
  add_library(probe_${isa} OBJECT simd_probe.cc)
  target_link_libraries(probe_${isa} PRIVATE edgeflow_flags)
  target_compile_options(probe_${isa} PRIVATE $<TARGET_PROPERTY:edgeflow_${isa},COMPILE_OPTIONS>)
  target_compile_definitions(probe_${isa} PRIVATE EF_ISA=${isa})
  target_link_libraries(simd_test PRIVATE probe_${isa})
endforeach()
