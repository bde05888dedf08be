# The tokenizer, the sampler and the ef_generator functions, which a build can leave out.

include(CMakeDependentOption)
cmake_dependent_option(EDGEFLOW_TEXT "Build the generators, for language models" ON
  "NOT CMAKE_SYSTEM_NAME STREQUAL Generic OR CMAKE_SYSTEM_PROCESSOR STREQUAL wasm32" OFF)

if(EDGEFLOW_TEXT)
  file(GLOB text_sources CONFIGURE_DEPENDS src/text/*.cc)
  list(APPEND core_sources ${text_sources})
  file(GLOB text_users CONFIGURE_DEPENDS src/api/*.cc src/pipeline/*.cc)
  set_source_files_properties(${text_users} PROPERTIES COMPILE_DEFINITIONS EF_HAS_TEXT)
else()
  list(FILTER core_sources EXCLUDE REGEX "/generator_api.cc$|/src/pipeline/speech/")
endif()
