# What Windows adds to hosted.cmake, for Clang with either MinGW's libraries or Microsoft's.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # MSVC has no vector types, and GCC does not align the stack for AVX on Windows.
  message(FATAL_ERROR "On Windows, edgeflow needs Clang. With Visual Studio, pass -T ClangCL")
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "On Windows, edgeflow supports only x86-64")
endif()

# Windows 10, and a windows.h that leaves the names min and max alone.
add_compile_definitions(_WIN32_WINNT=0x0A00 NOMINMAX WIN32_LEAN_AND_MEAN _CRT_SECURE_NO_WARNINGS)

# Makes `target` edgeflow.dll, with the import library edgeflow.lib. It exports the functions of
# edgeflow.h by a list, because the static library has the same objects and must export nothing.
function(make_dll target)
  set(header ${PROJECT_SOURCE_DIR}/include/edgeflow.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX MATCHALL "\nEF_API [^(]*" names "${text}")
  list(TRANSFORM names REPLACE ".*[ *\n]" "")
  if(NOT EDGEFLOW_TEXT)
    list(FILTER names EXCLUDE REGEX "^ef_generator_|^ef_model_generates_text$")
  endif()
  list(JOIN names "\n" names)
  file(CONFIGURE OUTPUT edgeflow.def CONTENT "EXPORTS\n${names}\n")
  target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/edgeflow.def)
  set_target_properties(${target} PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
  # Microsoft's static libraries end in .lib too.
  if(CMAKE_STATIC_LIBRARY_SUFFIX STREQUAL ".lib")
    set_target_properties(edgeflow_static PROPERTIES OUTPUT_NAME edgeflow_static)
  endif()
endfunction()

# Gives a program UTF-8 arguments and paths of any length.
function(add_manifest target)
  if(MINGW)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tools/manifest.rc)
  else()
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tools/run.manifest)
  endif()
endfunction()
