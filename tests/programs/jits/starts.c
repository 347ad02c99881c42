/* Places where a user asks from, and searches that take long. */
#include "assembler.h"
#include "pages.h"

#include <stdio.h>
#include <time.h>

#ifdef __x86_64__
CASE(crashes) {
  Asm a;
  start(&a, malloc(64));
  EMIT(&a, emit(&a, op_xor(0)));
  Insn load = EMIT(&a, put8(&a, 0x8b), put8(&a, 0x00)); /* mov eax, [rax] */
  EMIT(&a, emit(&a, op_ret()));
  u8 *code = install(&a, code_page());
  ask(code, load);
  ask(code, a.list[0]);
  finish(code, &a);
  print_ledger();
  ((void (*)(void))code)();
}

static Asm caller;
static Insn call;
static u8 *caller_code;

static void called_back(void) {
  ask(caller_code, call);
  finish(caller_code, &caller);
  FENCE();
}

CASE(calls_back) {
  Asm *a = &caller;
  start(a, malloc(64));
  EMIT(a, emit(a, op_push(5)));
  EMIT(a, emit(a, (Op){0xe58948, 3, 0, 0})); /* mov rbp, rsp */
  /* Read backwards from the return address, this operand starts a five-byte call. */
  EMIT(a, emit(a, op_mov(1, 0xe800)));
  call = EMIT(a, put8(a, 0xff), put8(a, 0xd7)); /* call rdi */
  EMIT(a, put8(a, 0x5d));
  EMIT(a, emit(a, op_ret()));
  caller_code = install(a, code_page());
  ((void (*)(void (*)(void)))caller_code)(called_back);
}
#endif

static Insn compile(Asm *a) {
  start(a, malloc(64));
  filler(a, 2);
  Insn insn = EMIT(a, emit(a, op_jump(0)));
  filler(a, 2);
  return insn;
}

/* For expressions. */
struct {
  u8 *entry;
} function, *current = &function;

/* Three functions lie end to end, each installed by its own copy. Only the second is listed. */
CASE(neighbours) {
  Asm before, a, after;
  compile(&before);
  Insn insn = compile(&a);
  compile(&after);
  u8 *code = install(&before, code_page()) + used(&before);
  current->entry = install(&a, code);
  install(&after, code + used(&a));
  ask(code, a.list[0]);
  ask(code, insn);
  finish(code, &a);
}

/* Emitted in place, so that only the perf map knows its bounds. */
CASE(in_perf_map) {
  Asm before, a;
  start(&before, code_page());
  filler(&before, 2);
  start(&a, before.p);
  filler(&a, 4);
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE *map = fopen(path, "w");
  MUST(map && fprintf(map, "%zx %zx hot_loop\n", (size_t)a.base, used(&a)) > 0 && !fclose(map));
  ask(a.base, a.list[1]);
  finish(a.base, &a);
}

/* The first hop is near, and the second is as many seconds back as the argument says. */
CASE(long_ago) {
  Asm a;
  Insn insn = compile(&a);
  clock_t until = clock() + CLOCKS_PER_SEC * strtol(argument, NULL, 10);
  while (clock() < until)
    for (int i = 0; i < 50000; i++) tick();
  u8 *code = install(&a, code_page());
  ask(code, insn);
  finish(code, &a);
}

CASE(patched_often) {
  Asm a;
  Insn insn = compile(&a);
  u8 *code = install(&a, code_page());
  for (int i = 0; i < 5000; i++) BIND(code, insn, i);
  ask(code, insn);
  finish(code, &a);
}
