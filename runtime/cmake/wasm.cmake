# Three modules, which differ in their kernels alone; runtime/js picks one at load. Each can run on
# threads, and runtime/js/src/engine.js makes it do without shared memory where there is none.

# Given -O, Clang's link step runs whatever wasm-opt it finds. edgeflow_flags optimizes instead.
set(CMAKE_CXX_FLAGS_RELEASE -DNDEBUG)
target_compile_options(edgeflow_flags INTERFACE
  -msimd128 -mbulk-memory -matomics -mnontrapping-fptoint -fno-threadsafe-statics)
# The engine compiles this code again, and keeps its order. So LLVM must keep the source's, in which a
# tile fits the registers, and must not rewrite loops' addresses, whose offsets the loads can hold.
target_compile_options(edgeflow_flags INTERFACE
  "SHELL:-mllvm -pre-RA-sched=source" "SHELL:-mllvm -disable-lsr")
target_compile_definitions(edgeflow_flags INTERFACE EF_ONE_INSTRUCTION_SET=1 EF_ISA=wasm)

add_library(edgeflow_core OBJECT ${core_sources} src/platform/wasm.cc src/platform/thread_pool.cc)
target_link_libraries(edgeflow_core PRIVATE edgeflow_flags)
# A page downloads all of it, so the code that only plans and checks is made small rather than fast.
list(FILTER core_sources INCLUDE REGEX "/src/(api|base|executor|model|ops|text)/")
set_source_files_properties(${core_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

function(add_module name)
  add_executable(${name} ${kernel_sources} $<TARGET_OBJECTS:edgeflow_core>)
  set_target_properties(${name} PROPERTIES SUFFIX .wasm)
  target_link_libraries(${name} PRIVATE edgeflow_flags)
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_options(${name} PRIVATE -mexec-model=reactor LINKER:--export-dynamic
    # With the stack first, an overflow traps rather than writing over data.
    LINKER:--stack-first,-z,stack-size=1048576
    # runtime/js/src/loading.js makes a memory of these sizes, and each worker sets its own stack.
    LINKER:--import-memory,--initial-memory=2097152,--max-memory=4294967296
    LINKER:--shared-memory,--export=__stack_pointer
    # The C library is built for one thread. src/platform/wasm.cc says why that is enough.
    LINKER:--no-check-features
    $<$<CONFIG:Release>:LINKER:--strip-all,--compress-relocations>)
endfunction()

add_module(edgeflow-relaxed-simd -mrelaxed-simd)
add_module(edgeflow-simd)
add_module(edgeflow-emulated-fma -DEF_EMULATES_FMA)
