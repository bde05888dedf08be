if(NOT EDGEFLOW_TEXT)
  message(FATAL_ERROR "The Python extension needs EDGEFLOW_TEXT")
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The stable ABI is used only where `wheel.py-api` asks for it, which needs Python 3.12.
if(SKBUILD_SABI_COMPONENT)
  set(stable_abi STABLE_ABI)
  # nanobind expects stdio.h from Python.h, which leaves it out for the stable ABI.
  if(NOT MSVC)
    add_compile_options("SHELL:-include stdio.h")
  endif()
endif()
nanobind_add_module(_native NB_STATIC NOSTRIP ${stable_abi}
  binding.cc generator_binding.cc interpreter_binding.cc model_binding.cc pipeline_binding.cc)
if(ZIG)
  target_sources(_native PRIVATE no_demangler.cc)
endif()
target_link_libraries(_native PRIVATE edgeflow_static)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS _native LIBRARY DESTINATION edgeflow_runtime)
