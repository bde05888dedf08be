# 32-bit Arm Linux, with GCC's cross compiler (Debian: g++-arm-linux-gnueabihf and qemu-user).
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc)
set(CMAKE_CXX_COMPILER arm-linux-gnueabihf-g++)
# Static programs run on any board, and under qemu with no root file system.
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
