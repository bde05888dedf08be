# Builds everything with the sanitizers in EDGEFLOW_SANITIZE. Any finding ends the program.

set(sanitizers ${EDGEFLOW_SANITIZE})
if(EDGEFLOW_SANITIZE STREQUAL "fuzzer")
  set(sanitizers fuzzer-no-link,address,undefined)
  add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()
add_compile_definitions(EF_SANITIZED)
add_compile_options(-fsanitize=${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_link_options(-fsanitize=${sanitizers})
