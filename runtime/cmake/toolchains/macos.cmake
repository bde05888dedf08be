# macOS 11 and later, built on Linux with zig: the one on the path, or PyPI's ziglang in the Python
# on the path. The preset sets CMAKE_OSX_ARCHITECTURES to arm64 or x86_64.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_OSX_ARCHITECTURES ZIG)
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 20)
set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_OSX_ARCHITECTURES})

if(NOT ZIG)
  execute_process(COMMAND python3 -c "import ziglang; print(ziglang.__path__[0], end='')"
    OUTPUT_VARIABLE ziglang ERROR_QUIET)
  find_program(ZIG zig HINTS ${ziglang} REQUIRED)
endif()
string(REPLACE arm64 aarch64 zig_target ${CMAKE_SYSTEM_PROCESSOR}-macos.11.0)

set(CMAKE_C_COMPILER ${ZIG} cc)
set(CMAKE_CXX_COMPILER ${ZIG} c++)
foreach(language C CXX)
  # Without -O, even CMake's probes would make zig build a second, checked set of its libraries.
  set(CMAKE_${language}_FLAGS_INIT "-target ${zig_target} -O2 -g0")
  set(CMAKE_${language}_ARCHIVE_CREATE "\"${ZIG}\" ar --format=darwin qcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_APPEND "\"${ZIG}\" ar --format=darwin qs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "")
endforeach()
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

# zig has neither of Apple's tools for changing a finished library, so it is linked as installed.
set(CMAKE_INSTALL_NAME_DIR @rpath)
set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,)
set(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
find_program(CMAKE_INSTALL_NAME_TOOL false)
find_program(CMAKE_RANLIB true)
