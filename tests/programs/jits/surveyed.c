/* Functions too long for jitblame to audit unasked, with stores that its survey could miss. */
#include "assembler.h"
#include "pages.h"

enum { LENGTH = 220 };

static OPAQUE Insn emit_add(Asm *a) { return EMIT(a, emit(a, op_add(0, 0x1234))); }

static void compile(Asm *a, u8 *buffer) {
  start(a, buffer);
  while (a->count < LENGTH) emit_add(a);
}

static OPAQUE void rebind(u8 *code, Insn insn, uint32_t operand) { BIND(code, insn, operand); }

/* The patcher changes nothing at first, and so is found only by its second patch. */
CASE(patcher_found_late) {
  Asm a;
  start(&a, code_page());
  while (a.count < LENGTH) {
    emit_add(&a);
    if (a.count == 20) rebind(a.base, a.list[3], 0x1234);
    if (a.count == LENGTH - 5) rebind(a.base, a.list[50], 7);
  }
  finish(a.base, &a);
}

/* Memory never shows the first patch, at any check between stores. */
CASE(patch_hidden_by_another) {
  Asm a;
  compile(&a, code_page());
  rebind(a.base, a.list[10], 1);
  BIND(a.base, a.list[100], 2);
  rebind(a.base, a.list[100], 0x1234);
  finish(a.base, &a);
}

/* The patcher is too busy elsewhere to keep its breakpoint, and then comes back. */
CASE(patcher_busy_elsewhere) {
  Asm a, other;
  compile(&a, code_page());
  start(&other, malloc(16));
  emit_add(&other);
  rebind(a.base, a.list[10], 1);
  for (int i = 0; i < 700; i++) rebind(other.base, other.list[0], i);
  rebind(a.base, a.list[100], 2);
  finish(a.base, &a);
}

/* The emitter writes one instruction again, with the same bytes and from another caller. */
static OPAQUE void emit_again(void *a) { emit_add(a); }

CASE(one_emitted_again) {
  Asm a, again;
  compile(&a, code_page());
  start(&again, a.base + a.list[100].offset);
  spell(emit_again, &again);
  finish(a.base, &a);
}

/* So does code that writes nothing else, which only an audit can see. */
CASE(one_emitted_again_unseen) {
  Asm a, again;
  compile(&a, code_page());
  start(&again, a.base + a.list[100].offset);
  EMIT(&again, emit(&again, op_add(0, 0x1234)));
  ask(a.base, a.list[100]);
  finish(a.base, &a);
}

CASE(installed_twice) {
  Asm a, twin;
  compile(&twin, malloc(PAGE));
  start(&a, malloc(PAGE));
  while (a.count < LENGTH) EMIT(&a, emit(&a, op_add(0, 0x1234)));
  u8 *code = install(&twin, code_page());
  install(&a, code);
  finish(code, &a);
}

#ifdef __x86_64__
/* No breakpoint can be put on this patcher. */
CASE(patched_by_generated_code) {
  static const u8 store[] = {0x89, 0x37, 0xc3}; /* mov [rdi], esi; ret */
  void (*patch)(u8 *, uint32_t) = memcpy(code_page(), store, sizeof store);
  Asm a;
  compile(&a, code_page());
  u8 *field = field_of(a.base, a.list[100]);
  PATCH(field, 4, patch(field, 7));
  finish(a.base, &a);
}
#endif
