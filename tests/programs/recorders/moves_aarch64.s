// Ways of moving bytes that glibc's copy routines do not use. Each must be given lanes.
.arch armv8.5-a+sve+fp16+memtag
.irp op, ldaddal, ldclr, ldeorl, ldseta, swpal, casal, ldsmax
  \op x1, x2, [x3]; \op w1, w2, [x3]; \op\()b w1, w2, [sp]; \op\()h w1, w2, [x3]
.endr
casp x0, x1, x4, x5, [x6]; caspal w0, w1, w4, w5, [x6]; stadd w1, [x2]; stset x1, [x2]
ldxr x1, [x2]; ldaxrb w1, [x2]; ldxp x1, x2, [x3]; ldaxp w1, w2, [x3]; ldar w1, [x2]; ldapr x1, [x2]
stxr w0, x1, [x2]; stlxp w0, x1, x2, [x3]; stlr x1, [x2]; stlrb w1, [x2]
ldapur w1, [x2, -4]; stlur x1, [x2, 8]; ldapursh x1, [x2]
.irp r, b, h, s, d, q, w, x
  ldr \r\()1, [x2, -16]!; ldr \r\()1, [x2], 24; ldr \r\()1, [x2, w3, sxtw]; ldr \r\()1, [x2, 48]
  str \r\()1, [sp, -16]!; str \r\()1, [x2], -24; str \r\()1, [x2, w3, uxtw]; stur \r\()1, [x2, -3]
.endr
str q1, [x2, x3, lsl 4]; ldrsh w1, [x2, w3, sxtw 1]; ldrsb x1, [x2, 3]; ldrsw x1, [x2], 4
.irp r, s, d, q, w, x
  ldp \r\()1, \r\()4, [x2, -32]!; ldp \r\()1, \r\()4, [x2], 32; ldnp \r\()1, \r\()4, [x2, 16]
  stp \r\()1, \r\()4, [x2, -32]!; stp \r\()1, \r\()4, [x2], 32; stnp \r\()1, \r\()4, [x2, 16]
.endr
ldpsw x1, x4, [x2, 8]
.irp op, ld1, st1
  \op {v1.16b}, [x2], 16; \op {v1.8b, v2.8b}, [x2], x3; \op {v30.4s-v31.4s}, [x2]
  \op {v1.2d-v3.2d}, [x2], 48; \op {v31.16b, v0.16b, v1.16b, v2.16b}, [x2], 64
  \op {v1.b}[13], [x2], 1; \op {v1.h}[5], [x2]; \op {v1.s}[3], [x2], x3; \op {v1.d}[1], [x2]
.endr
ld2 {v1.s, v2.s}[1], [x2]; st4 {v1.b-v4.b}[9], [x2], 4
mov v1.16b, v2.16b; mov v1.8b, v2.8b; ext v1.16b, v2.16b, v3.16b, 5; ext v1.8b, v2.8b, v1.8b, 3
mov v1.b[7], w2; mov v1.d[1], x2; mov v1.h[2], v2.h[7]; mov v1.s[0], v1.s[3]; mov d1, v2.d[1]
umov w1, v2.b[11]; umov x1, v2.d[1]; smov x1, v2.h[3]
fmov x1, d2; fmov w1, s2; fmov d1, x2; fmov s1, w2; fmov x1, v2.d[1]; fmov v1.d[1], x2; fmov d1, d2
fmov h1, w2; fcsel d1, d2, d3, eq
.irp op, zip1, zip2, uzp1, uzp2, trn1, trn2
  \op v1.2d, v2.2d, v3.2d; \op v1.4s, v2.4s, v3.4s; \op v1.4h, v2.4h, v3.4h
.endr
rev x1, x2; rev w1, w2; rev16 w1, w2; rev32 x1, x2; extr x1, x2, x3, 24; ror w1, w2, 8
lsl x1, x2, 16; lsr w1, w2, 8; asr x1, x2, 40; uxtb w1, w2; sxth x1, w2; ubfx x1, x2, 16, 12
bfi w1, w2, 5, 19; bfxil x1, x2, 8, 16; movk x1, 0x1234, lsl 16; and w1, w2, 0xff00ffff
orr x1, x2, 0xff0; orr w1, w2, w3, lsl 16; orr x1, xzr, x3, lsr 8; bic w1, w2, w3, lsl 8
add x1, x2, w3, uxtb 2; add w1, w2, w3, lsl 24; sub x1, x1, x3, lsl 3; csel w1, w2, w3, ne
.macro both size, z, at:vararg
  ld1\size {\z}, p1/z, \at; st1\size {\z}, p1, \at
.endm
both b, z1.b, [x2]; both b, z1.b, [x2, -3, mul vl]; both b, z1.b, [x2, x3]
both h, z1.h, [x2, x3, lsl 1]; both w, z1.s, [x2, 7, mul vl]; both d, z1.d, [x2, x3, lsl 3]
ldr z1, [x2, -200, mul vl]; str z1, [x2, 9, mul vl]
