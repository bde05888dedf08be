// EF_FEATURE(name, whether this processor has it) for each feature of arm64 that the runtime uses.
// system_reports takes Linux's bit in AT_HWCAP, or 64 plus its bit in AT_HWCAP2, and Apple's name
// for sysctl.
EF_FEATURE(kNeon, true)
EF_FEATURE(kArmCrc32, system_reports(7, "hw.optional.armv8_crc32"))
EF_FEATURE(kNeonDot, system_reports(20, "hw.optional.arm.FEAT_DotProd"))
EF_FEATURE(kNeonI8mm, system_reports(64 + 13, "hw.optional.arm.FEAT_I8MM"))
