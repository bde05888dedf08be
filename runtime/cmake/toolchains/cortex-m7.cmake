# A Cortex-M7 with a floating-point unit of either precision, and no operating system.
set(CMAKE_SYSTEM_PROCESSOR cortex-m7)
set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-m7 -mthumb -mfloat-abi=hard -mfpu=fpv5-sp-d16")
include(${CMAKE_CURRENT_LIST_DIR}/arm-none-eabi.cmake)
