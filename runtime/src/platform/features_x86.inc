// EF_FEATURE(name, whether this processor has it) for each feature of x86-64 that the runtime uses.
EF_FEATURE(kSse42, x86::has_bit(processor.leaf1.ecx, 20))
EF_FEATURE(kAvx2, processor.has_avx2())
EF_FEATURE(kAvxVnni, processor.has_avx2() && x86::has_bit(processor.leaf7_1.eax, 4))
EF_FEATURE(kAvx512, processor.has_avx512())
EF_FEATURE(kAvx512Vnni, processor.has_avx512() && x86::has_bit(processor.leaf7.ecx, 11))
