# What capstone 4 or 5 refuses or gets wrong, for test_insn_x86.c.
.intel_syntax noprefix

pcmpistrm xmm1, xmm3, 8; vpcmpestrm xmm1, xmm3, 8
kmovd ecx, k1; kmovq r9, k1; kmovd k2, ecx; vpmovm2b xmm1, k1
vaesenc ymm1, ymm2, ymm3; vpclmulqdq ymm9, ymm2, ymm3, 1
vprord zmm2, zmm3, 8; vpsrldq ymm26, ymm3, 8; vpsllw zmm10, zmm20, 3
vpmovwb ymm19, zmm1; vpmovdb xmm11, ymm1; vpcompressb zmm3, zmm1; vextracti32x8 ymm28, zmm1, 1
vcvttsd2usi r10, xmm3; vcvtss2usi ecx, xmm3
