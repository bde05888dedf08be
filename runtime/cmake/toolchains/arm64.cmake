# 64-bit Arm Linux, with GCC's cross compiler (Debian: g++-aarch64-linux-gnu and qemu-user).
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
# Static programs run on any board, and under qemu with no root file system.
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
