# Linux with an older C library than this machine's. zig links against the symbols of that version,
# and puts its own C++ library into the result. ZIG is the program, and ZIG_TARGET a name such as
# x86_64-linux-gnu.2.17.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${ZIG_TARGET})

set(CMAKE_C_COMPILER ${ZIG} cc)
set(CMAKE_CXX_COMPILER ${ZIG} c++)
foreach(language C CXX)
  # zig builds its libraries again for each choice of -O and -s, so CMake's probes get them too.
  set(CMAKE_${language}_FLAGS_INIT "-target ${ZIG_TARGET} -O2 -g0 -s")
  set(CMAKE_${language}_ARCHIVE_CREATE "\"${ZIG}\" ar qcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_APPEND "\"${ZIG}\" ar qs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "")
endforeach()
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

set(exports "\"-Wl,--version-script=${CMAKE_CURRENT_LIST_DIR}/old-glibc.map\"")
set(CMAKE_MODULE_LINKER_FLAGS_INIT ${exports})
# A function that the old C library lacks must fail here, not on a user's machine.
set(CMAKE_SHARED_LINKER_FLAGS_INIT "${exports} -Wl,-z,defs")
