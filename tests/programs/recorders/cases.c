/* More small JITs, for what gdb's log does not keep or keeps wrongly. */
#include "../jits/assembler.h"
#include "../jits/pages.h"

#include <sys/shm.h>

static Insn compile(Asm *a, u8 *buffer) {
  start(a, buffer);
  filler(a, 2);
  Insn insn = EMIT(a, emit(a, op_branch(4, 0x20)));
  filler(a, 2);
  return insn;
}

/* The log has only what each store overwrote, and the last values go with the pages. */
CASE(buffer_unmapped) {
  Asm a;
  u8 *code = code_page();
  Insn insn = compile(&a, new_pages(PAGE, RW));
  install(&a, code);
  unmap(a.base, PAGE);
  ask(code, insn);
  finish(code, &a);
}

/* gdb would rewind the old buffer's stores into the new one. */
CASE(buffer_mapped_again) {
  Asm a, other;
  u8 *code = code_page();
  Insn insn = compile(&a, new_pages(PAGE, RW));
  install(&a, code);
  unmap(a.base, PAGE);
  u8 *again = new_pages(PAGE, RW);
  compile(&other, again + 3);
  ask(code, insn);
  finish(code, &a);
}

/* gdb can record shmat only without flags. */
CASE(attached_twice) {
  Asm a;
  int id = shmget(IPC_PRIVATE, PAGE, IPC_CREAT | 0700);
  u8 *writable = shmat(id, NULL, 0), *code = shmat(id, NULL, 0);
  MUST(shmctl(id, IPC_RMID, NULL) == 0 && writable != MAP_FAILED && code != MAP_FAILED);
  fact("view", writable, 0, PAGE, "segment");
  fact("view", code, 0, PAGE, "segment");
  ask(code, compile(&a, writable));
  finish(code, &a);
}

/* On AArch64 this is `dc zva`, which gdb does not take for a store. */
CASE(cleared_by_memset) {
  Asm a;
  u8 *code = code_page();
  compile(&a, code + PAGE / 4);
  WRITE(code, PAGE / 2, memset(code, 0, unknown(PAGE / 2)));
  ask_byte(a.base + 1);
  stop_here();
}

#ifdef __x86_64__
/* gdb notes no `mov` into r8 to r15, so its log has the wrong addresses for this loop's loads. */
CASE(copied_through_high_registers) {
  Asm a;
  u8 *code = code_page();
  Insn insn = compile(&a, malloc(64));
  const u8 *from = a.base;
  size_t size = used(&a);
#define MOVE                                                                                       \
  __asm__ volatile("mov %0, %%r12; mov %1, %%r13; 1: dec %2; mov %2, %%r14;"                       \
                   "mov (%%r13, %%r14), %%al; mov %%al, (%%r12, %%r14); jnz 1b;"                   \
                   "mov %%rax, %%r12; mov %%rax, %%r13"                                            \
                   : "+D"(to), "+S"(from), "+c"(size)::"rax", "r12", "r13", "r14", "memory")
  u8 *to = code;
  COPY(code, a.base, used(&a), MOVE);
  ask(code, insn);
  finish(code, &a);
}
#endif

/* Two recordings of the same length, which differ only in their values. */
CASE(twice_alike) {
  u8 *code = code_page();
  for (size_t i = 0; i < unknown(3); i++) {
    WRITE(code + i, 1, code[i] = (u8)unknown(0x50 + i));
    ask_byte(code + i);
    stop_here();
  }
}
