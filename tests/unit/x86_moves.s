# Ways in which compilers move bytes, for test_insn_x86.c. The decoder must give each a lane.
.intel_syntax noprefix

.irp op,mov,xchg,or,and,add,xor,xadd
  \op al, bh; \op ah, bl; \op cx, r9w; \op esi, edi; \op r8, rbp
  \op [rdi+rsi*4-3], dh; \op [r12], cx; \op [rax+1], r10d; \op [rbx], r15
.endr
.irp op,and,or
  \op eax, 0xffff00f0; \op rdx, -256; \op ch, 0x0f; \op dword ptr [rdi], 0xff00
.endr
.irp op,shl,shr,sar,rol,ror
  \op eax, 8; \op rdx, 40; \op cx, 8; \op dword ptr [rdi], 16
.endr
.irp op,movzx,movsx
  \op eax, bh; \op cx, dl; \op r8, si; \op edx, byte ptr [rsi]; \op rax, word ptr [rax+rcx]
.endr
movsxd rax, dword ptr [rsi]; mov eax, 0; mov word ptr [rdi], 0; xor ecx, ecx; sub ah, ah
cmovne eax, ebx; cmove rax, [rsi]; rorx eax, ebx, 24; andn eax, ebx, ecx
bswap eax; bswap r9; movbe [rdi], ecx; movbe ax, [rsi]; movnti [rdi], rax
lea rax, [rbx+9]; lea rax, [rax-9]; lea ecx, [rdx+rsi]; add rsi, 16; sub rdi, rdx; inc rax; dec r8
.irp size,b,w,d,q
  movs\size; rep movs\size; stos\size; rep stos\size; lods\size
.endr

.irp v,,v
  .irp op,movups,movapd,movdqu,movdqa,movq
    \v\()\op xmm1, xmm2; \v\()\op xmm9, [rsi]; \v\()\op [rdi+16], xmm3
  .endr
  .irp op,movss,movsd,movlps,movhps,movlpd,movhpd,movd,movntdq,movntps
    \v\()\op [rdi], xmm4
  .endr
  \v\()movd xmm0, eax; \v\()movd ecx, xmm1; \v\()movq xmm0, rax; \v\()movq rcx, xmm1
  \v\()movss xmm0, [rsi]; \v\()movsd xmm0, [rsi]; \v\()lddqu xmm0, [rsi]
  \v\()pextrb eax, xmm1, 5; \v\()pextrw eax, xmm1, 7; \v\()pextrq rax, xmm1, 1
  \v\()pextrb [rdi], xmm1, 9; \v\()pextrw [rdi], xmm1, 3; \v\()pextrd [rdi], xmm1, 2
  \v\()extractps [rdi], xmm1, 3; \v\()pshufd xmm0, xmm1, 0x1b
.endr
.irp op,movss,movsd,movhlps,movlhps,punpcklqdq,unpcklpd,pshufb,pxor,por,paddb
  \op xmm1, xmm2; \op xmm1, xmm1; v\op xmm1, xmm2, xmm3
.endr
.irp op,movlps,movhps,punpcklqdq
  \op xmm1, [rsi]; v\op xmm1, xmm2, [rsi]
.endr
.irp by,0,5,15
  palignr xmm0, xmm1, \by; palignr xmm0, [rsi], \by; vpalignr ymm0, ymm1, ymm2, \by
  psrldq xmm0, \by; pslldq xmm0, \by; vpsrldq xmm0, xmm1, \by; vpslldq xmm0, xmm1, \by
.endr
pinsrb xmm0, eax, 3; pinsrw xmm0, [rsi], 5; pinsrd xmm0, ecx, 2; vpinsrq xmm0, xmm1, [rsi], 1
vinserti128 ymm0, ymm1, [rsi], 1; vinsertf128 ymm0, ymm1, xmm2, 0
vextracti128 [rdi], ymm1, 1; vextractf128 xmm0, ymm1, 1
.irp op,vmovdqu8,vmovdqu16,vmovdqu32,vmovdqu64,vmovdqa64,vmovups
  .irp reg,xmm17,ymm18,zmm3
    \op \reg, [rsi+rdx-64]; \op [rdi+128], \reg; \op [rdi+rdx-64]{k1}, \reg; \op \reg{k1}{z}, [rsi]
  .endr
.endr
vmovq [rdi+8], xmm16; vmovd [rdi+4], xmm16; vextracti64x4 [rdi+32], zmm1, 1
