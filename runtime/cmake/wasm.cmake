# Two modules with no imports, which differ in their kernels alone; runtime/js picks one at load.

# Given -O, Clang's link step runs whatever wasm-opt it finds. edgeflow_flags optimizes instead.
set(CMAKE_CXX_FLAGS_RELEASE -DNDEBUG)
target_compile_options(edgeflow_flags INTERFACE
  -msimd128 -mbulk-memory -mnontrapping-fptoint -fno-threadsafe-statics)
target_compile_definitions(edgeflow_flags INTERFACE
  EF_HAS_THREADS=0 EF_ONE_INSTRUCTION_SET=1 EF_ISA=wasm)

add_library(edgeflow_core OBJECT ${core_sources} src/platform/wasm.cc)
target_link_libraries(edgeflow_core PRIVATE edgeflow_flags)

function(add_module name)
  add_executable(${name} ${kernel_sources} $<TARGET_OBJECTS:edgeflow_core>)
  set_target_properties(${name} PROPERTIES SUFFIX .wasm)
  target_link_libraries(${name} PRIVATE edgeflow_flags)
  target_compile_options(${name} PRIVATE ${ARGN})
  # With the stack first, an overflow traps rather than writing over data.
  target_link_options(${name} PRIVATE -mexec-model=reactor
    LINKER:--export-dynamic,--stack-first,-z,stack-size=1048576,--max-memory=4294967296
    $<$<CONFIG:Release>:LINKER:--strip-all,--compress-relocations>)
endfunction()

add_module(edgeflow-simd)
add_module(edgeflow-relaxed-simd -mrelaxed-simd)
