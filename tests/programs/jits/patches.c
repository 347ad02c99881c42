/* Stores to an instruction after its emitter has finished. */
#include "assembler.h"
#include "pages.h"

/* A branch between two one-byte instructions, which a wide store covers whole. */
static Insn compile(Asm *a, u8 *buffer) {
  start(a, buffer);
  filler(a, 2);
  EMIT(a, emit(a, op_push(1)));
  Insn branch = EMIT(a, emit(a, op_branch(5, 0)));
  EMIT(a, emit(a, op_push(2)));
  filler(a, 2);
  return branch;
}

CASE(patch) {
  const Patcher *patcher = CHOSEN(patchers, patcher_count);
  Asm a;
  Insn branch = compile(&a, code_page());
  PATCH(field_of(a.base, branch), 4, patcher->patch(field_of(a.base, branch), 0x11223344));
  ask(a.base, branch);
  ask(a.base, a.list[4]);
  ask(a.base, a.list[2]);
  finish(a.base, &a);
}

CASE(patched_at_each_stage) {
  Asm a;
  Insn branch = compile(&a, malloc(64));
  BIND(a.base, branch, 0x10);
  u8 *staging = install(&a, malloc(64)), *code = new_pages(PAGE, RW);
  BIND(staging, branch, 0x2000);
  COPY(code, staging, used(&a), memcpy(code, staging, used(&a)));
  BIND(code, branch, 0x300000);
  protect(code, PAGE, RX);
  protect(code, PAGE, RW);
  BIND(code, branch, 0x40000000);
  protect(code, PAGE, RX);
  ask(code, branch);
  finish(code, &a);
}

CASE(patched_at_once) {
  Asm a;
  start(&a, code_page());
  Insn jump = EMIT(&a, emit(&a, op_jump(0)));
  BIND(a.base, jump, 0x40);
  filler(&a, 1);
  ask(a.base, jump);
  finish(a.base, &a);
}

CASE(patched_to_same_value) {
  Asm a;
  Insn branch = compile(&a, code_page());
  BIND(a.base, branch, 0);
  ask(a.base, branch);
  finish(a.base, &a);
}

/* The patch to the buffer came too late to be part of the installed code. */
CASE(source_patched_later) {
  Asm a;
  Insn branch = compile(&a, malloc(64));
  u8 *code = install(&a, code_page());
  BIND(a.base, branch, 0x10);
  ask(code, branch);
  finish(code, &a);
}

static void retarget(void *field) { PATCH(field, 4, set_operand(field, 0x100 + pick(0x800))); }

CASE(inline_cache) {
  Asm a;
  Insn branch = compile(&a, code_page());
  for (int i = 0; i < 6; i++) spell(retarget, field_of(a.base, branch));
  ask(a.base, branch);
  finish(a.base, &a);
}

CASE(nop_to_jump) {
  Asm a, over;
  start(&a, code_page());
  filler(&a, 1);
  Insn insn = EMIT(&a, emit(&a, op_long_nop()));
  filler(&a, 1);
  start(&over, a.base + insn.offset);
  EMIT(&over, emit(&over, op_jump(0x40)));
  ask(a.base, insn);
  finish(a.base, &a);
}

#ifndef __aarch64__
CASE(nop_to_jump_by_wide_store) {
  Asm a;
  start(&a, code_page());
  Insn insn = EMIT(&a, emit(&a, op_long_nop()));
  filler(&a, 1);
  any64 *word = (any64 *)a.base;
  WRITE(word, 5, *word = (*word & unknown(0xffffff) << 20 << 20) | op_bits(op_jump(0x40)));
  ask(a.base, insn);
  ask(a.base, a.list[1]);
  finish(a.base, &a);
}

CASE(condition_inverted) {
  Asm a;
  start(&a, code_page());
  Insn insn = EMIT(&a, put8(&a, 0x74), put8(&a, 0x10));
  filler(&a, 1);
  WRITE(a.base, 2, *a.base ^= 1);
  ask(a.base, insn);
  finish(a.base, &a);
}

CASE(short_branch_bound) {
  Asm a;
  start(&a, code_page());
  Insn insn = EMIT(&a, put8(&a, 0x74), put8(&a, 0));
  filler(&a, 2);
  PATCH(a.base + 1, 1, a.base[1] = used(&a) - 2);
  ask(a.base, insn);
  finish(a.base, &a);
}

/* The emitter leaves a gap for the operand, so the patch is the first store there. */
CASE(operand_left_blank) {
  Asm a;
  start(&a, code_page());
  Insn jump = EMIT(&a, put8(&a, 0xe9), a.p += 4);
  filler(&a, 3);
  BIND(a.base, jump, 0x10);
  ask(a.base, jump);
  finish(a.base, &a);
}

/* One store that never read the old bytes retargets a lone call site in finished code. */
CASE(patched_by_blind_wide_store) {
  Asm a;
  start(&a, malloc(64));
  Insn jump = EMIT(&a, emit(&a, op_jump(0x10)));
  for (int i = 0; i < 3; i++) EMIT(&a, put8(&a, 0x90));
  filler(&a, 2);
  u8 *code = install(&a, code_page());
  uint64_t word = op_bits(op_jump(unknown(0x2000))) | 0x9090900000000000;
  PATCH(code + 1, 4, loosely(), *(volatile any64 *)code = word);
  ask(code, jump);
  stop_here();
}

/* Unbound uses of a label hold the offset of the one before, as in V8. */
CASE(label_chain) {
  Asm a;
  start(&a, malloc(128));
  uint32_t last = 0;
  for (int i = 0; i < 3; i++) {
    filler(&a, 1);
    last = EMIT(&a, emit(&a, op_branch(4, last))).offset + 2;
  }
  for (uint32_t next; last; last = next) {
    next = *(any32 *)(a.base + last);
    PATCH(a.base + last, 4, *(any32 *)(a.base + last) = used(&a) - last - 4);
  }
  u8 *code = install(&a, code_page());
  ask(code, a.list[3]);
  finish(code, &a);
}

/* The operand is copied from a table of targets, which other code filled. */
CASE(patched_from_table) {
  uint32_t *targets = malloc(16);
  for (int i = 0; i < 4; i++, TICK()) targets[i] = 0x1000 * i + 0x123;
  Asm a;
  Insn branch = compile(&a, code_page());
  u8 *field = field_of(a.base, branch);
  PATCH(field, 4, loosely(), memcpy(field, targets + 2, unknown(4)));
  ask(a.base, branch);
  finish(a.base, &a);
}
#endif
