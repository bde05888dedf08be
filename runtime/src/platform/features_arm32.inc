// EF_FEATURE(name, whether this processor has it) for each feature of 32-bit Arm that the runtime
// uses. system_reports takes Linux's bit in AT_HWCAP.
EF_FEATURE(kNeon32, system_reports(12))
EF_FEATURE(kVfpv4, system_reports(16))
