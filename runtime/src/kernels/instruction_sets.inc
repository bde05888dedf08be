// Every instruction set that is chosen at run time, the fastest first. The columns are its name, the
// folders in simd/ that its float kernels and its integer kernels are compiled with, and the
// features that it needs. See docs/adding-an-instruction-set.md.
EF_INSTRUCTION_SET("avx512", avx512, avx512vnni, kAvx2 | kAvx512 | kAvx512Vnni)
EF_INSTRUCTION_SET("avx512bw", avx512, avx512, kAvx2 | kAvx512)
EF_INSTRUCTION_SET("avxvnni", avx2, avxvnni, kAvx2 | kAvxVnni)
EF_INSTRUCTION_SET("avx2", avx2, avx2, kAvx2)
EF_INSTRUCTION_SET("neon", neon, neon, kNeon)
EF_INSTRUCTION_SET("neon32fma", vfpv4, neon32fma, kNeon32 | kVfpv4)
EF_INSTRUCTION_SET("neon32", portable, neon32, kNeon32)
EF_INSTRUCTION_SET("vfpv4", vfpv4, vfpv4, kVfpv4)
EF_INSTRUCTION_SET("portable", portable, portable, kNone)
