# A Cortex-M55 with Helium, and no operating system.
set(CMAKE_SYSTEM_PROCESSOR cortex-m55)
set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-m55 -mthumb -mfloat-abi=hard")
include(${CMAKE_CURRENT_LIST_DIR}/arm-none-eabi.cmake)
