/* Unusual x86-64 instructions that store to code, and others that only seem to. */
#include "assembler.h"
#include "pages.h"

#ifdef __x86_64__
/* `xor eax, eax` twice, and four pushes. */
#define BITS 0x53525150c031c031

/* NOLINTBEGIN(bugprone-macro-parentheses): `text` must be a string literal. */
#define ACCESS(name, text)                                                                         \
  static void name(u8 *p) {                                                                        \
    unknown((uintptr_t)__builtin_frame_address(0)); /* The stack pointer may be borrowed. */       \
    uint64_t bits = unknown(BITS);                                                                 \
    __asm__ volatile(text                                                                          \
                     : "+a"(bits), "+D"(p)                                                         \
                     :                                                                             \
                     : "memory", "cc", "rcx", "rdx", "rsi", "xmm0", "xmm1");                       \
  }

/* NOLINTEND(bugprone-macro-parentheses) */

#define IN_XMM0 "movq %%rax, %%xmm0; punpcklqdq %%xmm0, %%xmm0;"
/* Sets the top bit of the bytes of xmm1 that `mask` has as ff. */
#define MASK(mask) "movabs $" #mask ", %%rcx; movq %%rcx, %%xmm1;"

ACCESS(by_stos, "stosq")
ACCESS(by_rep_stos, "mov $2, %%ecx; rep stosq")
ACCESS(by_xchg, "xchg %%rax, (%%rdi)")
ACCESS(by_xadd, "lock xadd %%rax, (%%rdi)")
ACCESS(by_cmpxchg, "mov %%rax, %%rcx; xor %%eax, %%eax; lock cmpxchg %%rcx, (%%rdi)")
ACCESS(by_movbe, "bswap %%rax; movbe %%rax, (%%rdi)")
ACCESS(by_pop, "sub $128, %%rsp; push %%rax; popq (%%rdi); add $128, %%rsp")
ACCESS(by_push, "mov %%rsp, %%rcx; lea 8(%%rdi), %%rsp; push %%rax; mov %%rcx, %%rsp")
ACCESS(by_movhps, IN_XMM0 "movhps %%xmm0, (%%rdi)")
ACCESS(by_pextr, IN_XMM0 "pextrq $1, %%xmm0, (%%rdi)")
ACCESS(by_maskmov, IN_XMM0 MASK(0xffffffffffffffff) "maskmovdqu %%xmm1, %%xmm0")
ACCESS(by_x87, "mov %%rax, 64(%%rdi); fildq 64(%%rdi); fistpq (%%rdi)")
ACCESS(by_segment, "sub %%fs:0, %%rdi; mov %%rax, %%fs:(%%rdi)")

ACCESS(by_cmp, "cmpb $1, (%%rdi); cmp %%rax, (%%rdi)")
ACCESS(by_test, "testb $1, (%%rdi); btl $1, (%%rdi)")
ACCESS(by_push_from, "sub $128, %%rsp; pushq (%%rdi); add $136, %%rsp")
ACCESS(by_scas, "mov %%rdi, %%rsi; cmpsb; scasb")
ACCESS(by_mul, "mulq (%%rdi)")
ACCESS(by_x87_load, "fildq (%%rdi); fstp %%st(0)")
ACCESS(by_chase, "mov (%%rdi), %%rdi")
ACCESS(by_flush, "prefetchw (%%rdi); clflush (%%rdi)")
ACCESS(by_masked_out, IN_XMM0 MASK(0xffff000000000000) "maskmovdqu %%xmm1, %%xmm0")

typedef struct {
  const char *name;
  void (*run)(u8 *);
} Access;
#define BY(name)                                                                                   \
  { #name, by_##name }

static const Access stores[] = {BY(stos),    BY(rep_stos), BY(xchg),   BY(xadd),   BY(cmpxchg),
                                BY(movbe),   BY(pop),      BY(push),   BY(movhps), BY(pextr),
                                BY(maskmov), BY(x87),      BY(segment)};
static const Access others[] = {BY(cmp),      BY(test),  BY(push_from), BY(scas),      BY(mul),
                                BY(x87_load), BY(chase), BY(flush),     BY(masked_out)};

CASE(stored_by) {
  const Access *store = CHOSEN(stores, COUNT(stores));
  u8 *code = new_pages(4 * PAGE, RWX) + 3 * PAGE;
  WRITE(code, 8, store->run(code));
  MUST(*(any64 *)code == BITS);
  ask_at(code + 2, 2);
  stop_here();
}

CASE(not_stored_by) {
  const Access *other = CHOSEN(others, COUNT(others));
  Asm a;
  start(&a, code_page());
  Insn insn = EMIT(&a, emit(&a, op_xor(0)));
  EMIT(&a, emit(&a, op_xor(0)));
  other->run(a.base);
  ask(a.base, insn);
  finish(a.base, &a);
}
#endif
