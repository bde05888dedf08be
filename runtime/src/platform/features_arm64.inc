// EF_FEATURE(name, whether this processor has it) for each feature of arm64 that the runtime uses.
// system_reports takes Linux's bit in AT_HWCAP, and Apple's name for sysctl.
EF_FEATURE(kNeon, true)
EF_FEATURE(kArmCrc32, system_reports(7, "hw.optional.armv8_crc32"))
EF_FEATURE(kNeonDot, system_reports(20, "hw.optional.arm.FEAT_DotProd"))
