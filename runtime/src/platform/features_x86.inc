// EF_FEATURE(name, whether this processor has it) for each feature of x86-64 that the runtime uses.
EF_FEATURE(kSse42, __builtin_cpu_supports("sse4.2"))
EF_FEATURE(kAvx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
EF_FEATURE(kAvxVnni, __builtin_cpu_supports("avx2") && reports_avx_vnni())
EF_FEATURE(kAvx512, __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
EF_FEATURE(kAvx512Vnni, __builtin_cpu_supports("avx512vnni"))
