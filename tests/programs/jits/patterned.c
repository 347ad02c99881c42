/* Code whose history only a line in patterns.conf can tell. */
#include "assembler.h"
#include "pages.h"

static volatile u8 key = 0x5a;

/* Keeps a variable where a debugger can find it. */
#define ALIVE(variable) __asm__ volatile("" : : "r"(variable))

OPAQUE static void keyed_copy(u8 *to, const u8 *from, size_t size) {
  for (size_t i = 0; i < size; i++, TICK()) {
    u8 sealed = from[i] + key;
    to[i] = sealed - key;
  }
  ALIVE(to);
  ALIVE(from);
}

OPAQUE static u8 toggle(u8 byte) { return byte ^ key; }

OPAQUE static void keyed_copy_with_calls(u8 *to, const u8 *from, size_t size) {
  for (size_t i = 0; i < size; i++) to[i] = toggle(toggle(from[i]));
  ALIVE(to);
  ALIVE(from);
}

static void copy_with(void (*copy)(u8 *, const u8 *, size_t)) {
  Asm a;
  start(&a, malloc(64));
  filler(&a, 6);
  u8 *code = code_page();
  COPY(code, a.base, used(&a), copy(code, a.base, used(&a)));
  ask(code, a.list[3]);
  finish(code, &a);
}

CASE(keyed) { copy_with(keyed_copy); }
CASE(keyed_with_calls) { copy_with(keyed_copy_with_calls); }

OPAQUE static void rewrite_site(u8 *site, Op op) {
  Asm a;
  start(&a, site);
  emit(&a, op);
}

/* This engine thinks of writing the whole instruction again as a patch. */
CASE(rewritten_whole) {
  Asm a;
  start(&a, code_page());
  Insn jump = EMIT(&a, emit(&a, op_jump(0x10)));
  PATCH(a.base, jump.size, loosely(), rewrite_site(a.base, op_jump(0x10)));
  ask(a.base, jump);
  stop_here();
}
