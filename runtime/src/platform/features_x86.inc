// EF_FEATURE(name, whether this processor has it) for each feature of x86-64 that the runtime uses.
EF_FEATURE(kSse42, x86::reports(1, 0, x86::kEcx, 20))
EF_FEATURE(kAvx2, x86::has_avx2())
EF_FEATURE(kAvxVnni, x86::has_avx2() && x86::reports(7, 1, x86::kEax, 4))
EF_FEATURE(kAvx512, x86::has_avx512())
EF_FEATURE(kAvx512Vnni, x86::has_avx512() && x86::reports(7, 0, x86::kEcx, 11))
