/* Code that stays writable for seconds. One replay of them must serve every question, and still
 * show each store that was made in them. */
#include "assembler.h"
#include "pages.h"

#include <stdbool.h>
#include <stdio.h>
#include <time.h>

enum { PAGES = 5 };

static void work(long milliseconds) {
  struct timespec begun, now;
  clock_gettime(CLOCK_MONOTONIC, &begun);
  do {
    for (int i = 0; i < 3000; i++) tick();
    clock_gettime(CLOCK_MONOTONIC, &now);
  } while ((now.tv_sec - begun.tv_sec) * 1000 + (now.tv_nsec - begun.tv_nsec) / 1000000 <
           milliseconds);
}

/* The first page is left alone, the second patched with what it holds, and the third patched and
 * put back. The last instruction lies across the fourth, which is left alone, and the fifth. */
static void compile_and_age(u8 *pages, bool prints) {
  Asm a;
  start(&a, malloc(64));
  filler(&a, 4);
  Insn branch = EMIT(&a, emit(&a, op_branch(4, 0x30)));
  u8 *code[] = {pages, pages + PAGE, pages + 2 * PAGE, pages + 4 * PAGE - branch.offset - 2};
  for (size_t i = 0; i < COUNT(code); i++) install(&a, code[i]);
  work(600);
  if (prints) fputs("running\n", stderr);
  BIND(code[1], branch, 0x30);
  work(600);
  BIND(code[2], branch, 0x40);
  work(300);
  BIND(code[2], branch, 0x30);
  BIND(code[3], branch, 0x30);
  work(500);
  ask(code[0], a.list[0]);
  for (size_t i = 0; i < COUNT(code); i++) ask(code[i], branch);
  finish(code[1], &a);
}

CASE(written_when_mapped) { compile_and_age(new_pages(PAGES * PAGE, RWX), false); }

CASE(written_before_output) { compile_and_age(new_pages(PAGES * PAGE, RWX), true); }

CASE(written_long_after) {
  u8 *pages = new_pages(PAGES * PAGE, RWX);
  work(1500);
  compile_and_age(pages, false);
}
