/* Habits of optimised engines that blur the lines between emitting, copying and patching. */
#include "assembler.h"
#include "pages.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <wchar.h>

#ifndef __aarch64__
/* The buffer moves between the opcode and the operand, which is no patch for that. */
OPAQUE static void emit_while_growing(Asm *a, Op op) {
  WRITE(a->p - 1, 1, put8(a, op.opcode));
  size_t length = used(a);
  u8 *bigger = install(a, malloc(128));
  a->base = bigger, a->p = bigger + length;
  put32(a, op.operand);
}

CASE(grown_in_mid_instruction) {
  Asm a;
  start(&a, malloc(16));
  filler(&a, 2);
  Insn insn = a.list[a.count++] = (Insn){(int)used(&a), 5};
  emit_while_growing(&a, op_mov(1, 0x11223344));
  filler(&a, 2);
  u8 *code = install(&a, code_page());
  ask(code, insn);
  finish(code, &a);
}

static void *busy(void *pool) {
  for (int i = 0; i < 8; i++) put32(pool, i);
  return NULL;
}

/* Between opcode and operand, the same helpers fill another buffer, here and on another thread. */
OPAQUE static void emit_with_pool(Asm *a, Asm *pool) {
  pthread_t thread;
  put8(a, 0xb8);
  busy(pool);
  MUST(pthread_create(&thread, NULL, busy, pool) == 0 && pthread_join(thread, NULL) == 0);
  put32(a, used(pool));
}

CASE(busy_in_mid_instruction) {
  Asm a, pool;
  start(&a, code_page());
  start(&pool, malloc(128));
  Insn insn = EMIT(&a, emit_with_pool(&a, &pool));
  filler(&a, 1);
  ask(a.base, insn);
  finish(a.base, &a);
}

/* Like STEP, with a note made earlier, so that no call comes between one step and the next. */
extern volatile int ledger_step;
#define QUIETLY(i, ...)                                                                            \
  do {                                                                                             \
    ledger_step = numbers[i];                                                                      \
    FENCE();                                                                                       \
    __VA_ARGS__;                                                                                   \
    FENCE();                                                                                       \
    notes[i]->line = __LINE__;                                                                     \
  } while (0)
#define PREPARE(i, kind, address, size)                                                            \
  (notes[i] = begin(kind, __func__, 0), numbers[i] = ledger_step, end(notes[i], address, 0, size))

CASE(all_in_one_function) {
  Note *notes[4];
  int numbers[4];
  u8 *code = code_page(), *p = code;
  PREPARE(0, "emit", code, 6), PREPARE(1, "emit", code + 6, 5), PREPARE(2, "emit", code + 11, 1);
  PREPARE(3, "patch", code + 2, 4);
  QUIETLY(0, *p++ = 0x0f, *p++ = 0x84, *(any32 *)p = 0, p += 4);
  QUIETLY(1, *p++ = 0xb8, *(any32 *)p = 7, p += 4);
  QUIETLY(2, *p++ = 0xc3);
  QUIETLY(3, *(any32 *)(code + 2) = p - code - 7);
  ask_at(code, 6);
  ask_at(code + 6, 5);
  fact("listed", code, 0, 6, ""), fact("listed", code + 6, 0, 5, "");
  stop_here();
}

/* The patch has the same callers as the copy, but is no part of it. */
CASE(bound_and_copied_in_one_function) {
  Asm a;
  start(&a, malloc(64));
  Insn jump = EMIT(&a, emit(&a, op_jump(0)));
  filler(&a, 4);
  u8 *code = code_page(), *field = field_of(a.base, jump);
  PATCH(field, 4, *(any32 *)field = 0x40);
  COPY(code, a.base, 8, *(any64 *)code = *(any64 *)a.base);
  ask(code, jump);
  stop_here();
}

static u8 *bytecode(size_t size) {
  u8 *bytes = malloc(size);
  for (size_t i = 0; i < size; i++, TICK()) bytes[i] = i * 5 % 8;
  return bytes;
}

/* Each byte comes from the one at a fixed offset, but changed. */
CASE(translated_by_sum) {
  size_t n = unknown(40);
  u8 *in = bytecode(n), *code = code_page();
  WRITE(code, n, for (size_t i = 0; i < n; i++, TICK()) code[i] = in[i] + 0x50);
  ask_at(code + 17, 1);
  stop_here();
}

CASE(translated_by_table) {
  size_t n = unknown(40);
  u8 *in = bytecode(n), *table = malloc(8), *code = code_page();
  for (int i = 0; i < 8; i++, TICK()) table[i] = 0x50 + i;
  WRITE(code, n, for (size_t i = 0; i < n; i++, TICK()) code[i] = table[in[i]]);
  ask_at(code + 17, 1);
  stop_here();
}

/* One loaded byte goes to many neighbours. */
CASE(filled_from_a_field) {
  size_t n = unknown(40);
  u8 *padding = malloc(n), *code = code_page();
  memset(padding, 0x90, n);
  WRITE(code, n, for (size_t i = 0; i < n; i++, TICK()) code[i] = padding[3]);
  ask_at(code + 17, 1);
  stop_here();
}

/* The bytes agree with a buffer that a live pointer leads to, but do not come from it. */
OPAQUE static void emit_and_compare(u8 *to, const u8 *old, size_t size) {
  for (size_t i = 0; i < size; i++, TICK()) {
    u8 byte = 0x50 + i % 8;
    if (old[i] != byte) abort();
    __asm__ volatile("" : "+r"(i));
    to[i] = 0x50 + i % 8;
  }
}

CASE(verified_against_old_code) {
  u8 *old = malloc(24), *code = code_page();
  for (int i = 0; i < 24; i++, TICK()) old[i] = 0x50 + i % 8;
  WRITE(code, 24, emit_and_compare(code, old, unknown(24)));
  ask_at(code + 11, 1);
  stop_here();
}

/* A long branch becomes a short one, and the rest moves down. */
CASE(branch_relaxed) {
  Asm a, over;
  start(&a, code_page());
  EMIT(&a, emit(&a, op_branch(4, 0)));
  filler(&a, 4);
  start(&over, a.base);
  Insn branch = EMIT(&over, put8(&over, 0x74), put8(&over, 0));
  COPY(a.base + 2, a.base + 6, used(&a) - 6, memmove(a.base + 2, a.base + 6, used(&a) - 6));
  PATCH(a.base + 1, 1, a.base[1] = used(&a) - 6);
  for (int i = 1; i < a.count; i++) a.list[i].offset -= 4;
  a.list[0] = branch;
  ask(a.base, branch);
  ask(a.base, a.list[1]);
  finish(a.base, &a);
}

/* Relocation adds to the operand, and happens to add nothing to its upper bytes. */
CASE(relocated) {
  Asm a;
  start(&a, malloc(64));
  filler(&a, 4);
  u8 *code = install(&a, code_page());
  for (int i = 0; i < a.count; i++)
    PATCH(field_of(code, a.list[i]), 4, *(any32 *)field_of(code, a.list[i]) += unknown(2));
  ask(code, a.list[2]);
  finish(code, &a);
}

/* A debugger's breakpoint comes and goes: putting the saved byte back writes it afresh. */
CASE(breakpoint_removed) {
  Asm a;
  start(&a, code_page());
  filler(&a, 2);
  u8 *saved = malloc(1);
  *saved = *a.base;
  WRITE(a.base, 1, *a.base = 0xcc);
  WRITE(a.base, 1, *a.base = *saved);
  ask(a.base, a.list[0]);
  finish(a.base, &a);
}

/* glibc's memset stores a whole vector under a mask. */
CASE(padded_just_before) {
  Asm a;
  start(&a, code_page() + 3);
  filler(&a, 2);
  WRITE(a.base - 3, 3, memset(a.base - 3, 0x90, unknown(3)));
  ask(a.base, a.list[0]);
  finish(a.base, &a);
}

/* No byte of this code is zero, and its length is a multiple of four. */
static void text_like(Asm *a, u8 *buffer) {
  start(a, buffer);
  for (int i = 0; i < 12; i++) EMIT(a, emit(a, op_mov(i % 4, 0x41424344 + i)));
  *a->p = 0;
}

#define LIBRARY_COPY(name, buffer, call)                                                           \
  CASE(name) {                                                                                     \
    Asm a;                                                                                         \
    text_like(&a, buffer);                                                                         \
    char *to = (char *)code_page(), *from = (char *)a.base;                                        \
    size_t size = used(&a);                                                                        \
    COPY(to, from, size, loosely(), call);                                                         \
    ask((u8 *)to, a.list[7]);                                                                      \
    finish((u8 *)to, &a);                                                                          \
  }

static u8 in_bss[64];
static _Thread_local u8 in_thread[64];

LIBRARY_COPY(copied_by_strncpy, malloc(64), strncpy(to, from, size))
LIBRARY_COPY(copied_by_snprintf, malloc(64), snprintf(to, 999, "%.*s", (int)size, from))
LIBRARY_COPY(copied_by_wmemcpy, malloc(64), wmemcpy((wchar_t *)to, (wchar_t *)from, size / 4))
LIBRARY_COPY(copied_from_bss, in_bss, memcpy(to, in_bss, 60))
LIBRARY_COPY(copied_from_tls, in_thread, memcpy(to, in_thread, 60))

#ifdef __x86_64__
/* Both move 16 bytes. The first loads them and jumps to the second's store, as a cold part would.
 */
void move_second_half(u8 *to, const u8 *from), move_first_half(u8 *to, const u8 *from);
__asm__(".text; move_second_half: .cfi_startproc; movups 16(%rsi), %xmm0; jmp 1f; .cfi_endproc\n"
        "move_first_half: .cfi_startproc; movups (%rsi), %xmm0\n"
        "1: movups %xmm0, (%rdi); ret; .cfi_endproc");

CASE(copied_through_a_side_entrance) {
  Asm a, twin;
  start(&twin, malloc(32));
  start(&a, twin.base + 16);
  EMIT(&twin, emit(&twin, op_mov(1, 7)));
  Insn insn = EMIT(&a, emit(&a, op_mov(1, 7)));
  u8 *code = code_page();
  COPY(code, a.base, 16, move_second_half(code, twin.base));
  ask(code, insn);
  stop_here();
}

/* rr.soft turns each long branch into a jump to a stub, which counts a tick and then branches. */
void emit_after_branches(u8 *to);
extern u8 branches[200][6], stubs[200][11];
__asm__(".text; emit_after_branches: .cfi_startproc; mov $0xc3, %eax\n"
        "branches: .rept 200; {disp32} jz .+6; .endr; mov %al, (%rdi); ret; .cfi_endproc\n"
        "stubs: back = 6; .rept 200; {disp32} jz 1f; 1: {disp32} jmp branches + back\n"
        "back = back + 6; .endr");

CASE(emitter_instrumented) {
  MUST(mprotect((void *)((uintptr_t)branches & -PAGE), 2 * PAGE, RWX) == 0);
  for (size_t i = 0; i < COUNT(branches); i++, TICK()) {
    uint64_t jump = op_bits(op_jump(stubs[i] - (branches[i] + 5))) | UINT64_C(0x90) << 40;
    memcpy(branches[i], &jump, sizeof *branches);
  }
  u8 *code = code_page();
  WRITE(code, 1, emit_after_branches(code));
  ask_at(code, 1);
  stop_here();
}
#endif

/* The copy routine is loaded just before it runs, so it is in none of rr's checkpoints. */
CASE(copied_by_a_late_library) {
  Asm a;
  text_like(&a, malloc(1024));
  u8 *code = code_page() + 1;
  void *library = dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW);
  void *(*move)(void *, const void *, size_t) = dlsym(library, "memmove");
  COPY(code, a.base, 1024, move(code, a.base, 1024));
  ask(code, a.list[1]);
  stop_here();
}

/* Two blocks of code change places. */
CASE(blocks_swapped) {
  Asm a, b;
  text_like(&a, code_page());
  start(&b, a.base + 64);
  filler(&b, 11);
  u8 *x = a.base, *y = b.base, t;
  size_t n = unknown(64);
  COPY(y, x, n, for (size_t i = 0; i < n; i++, TICK()) t = x[i], x[i] = y[i], y[i] = t);
  ask(y, a.list[5]);
  finish(y, &a);
}

/* The loop leaves out the bytes of dead code, so the offset holds only between the gaps. */
CASE(compacted) {
  Asm a;
  text_like(&a, malloc(64));
  u8 *code = code_page(), *out = code, *dead = calloc(1, 64);
  memset(dead + 10, 1, 5);
  size_t n = used(&a);
  COPY(code + 10, a.base + 15, 45, for (size_t i = 0; i < n; i++) if (!dead[i]) *out++ = a.base[i]);
  ask_at(code + 10, 5);
  ask_at(code + 30, 5);
  stop_here();
}
#endif

#ifdef __x86_64__
/* The output makes a search run back, which rr does from before the C library was loaded. */
CASE(announced_after_rep_movsb) {
  Asm a;
  start(&a, malloc(256));
  filler(&a, 12);
  u8 *code = code_page(), *to = code, *from = a.base;
  size_t size = used(&a);
  COPY(code, a.base, used(&a), __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size)));
  MUST(write(STDERR_FILENO, "\n", 1) == 1);
  ask(code, a.list[6]);
  finish(code, &a);
}
#endif
