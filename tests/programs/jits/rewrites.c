/* Stores that change nothing, and memory that is used twice. */
#include "assembler.h"
#include "pages.h"

static Insn first_compiler(Asm *a, u8 *buffer) {
  start(a, buffer);
  EMIT(a, emit(a, op_push(1)));
  Insn insn = EMIT(a, emit(a, op_add(0, 0x1234)));
  EMIT(a, emit(a, op_ret()));
  return insn;
}

static Insn second_compiler(Asm *a, u8 *buffer, uint32_t operand) {
  start(a, buffer);
  EMIT(a, emit(a, op_push(1)));
  Insn insn = EMIT(a, emit(a, op_add(0, operand)));
  EMIT(a, emit(a, op_ret()));
  return insn;
}

CASE(zero_on_fresh_page) {
  Asm a;
  start(&a, code_page());
  Insn zero = EMIT(&a, emit(&a, op_zero()));
  Insn mov = EMIT(&a, emit(&a, op_mov(0, 1)));
  ask(a.base, zero);
  ask_byte(field_of(a.base, mov) + 2);
  finish(a.base, &a);
}

CASE(zero_copied) {
  Asm a;
  start(&a, new_pages(PAGE, RW));
  filler(&a, 2);
  Insn zero = EMIT(&a, emit(&a, op_zero()));
  filler(&a, 2);
  u8 *code = install(&a, code_page());
  ask(code, zero);
  finish(code, &a);
}

/* The first stop leaves an answer to remember, which is stale at the second. */
CASE(same_bytes_again) {
  Asm a;
  u8 *code = code_page();
  ask(code, first_compiler(&a, code));
  finish(code, &a);
  ask(code, second_compiler(&a, code, 0x1234));
  finish(code, &a);
}

CASE(same_opcode_again) {
  Asm a;
  u8 *code = code_page();
  BIND(code, first_compiler(&a, code), 0x77);
  ask(code, second_compiler(&a, code, 0x5678));
  finish(code, &a);
}

CASE(same_bytes_one_instruction) {
  Asm a, again;
  u8 *code = code_page();
  Insn insn = first_compiler(&a, code);
  start(&again, code + insn.offset);
  EMIT(&again, emit(&again, op_add(0, 0x1234)));
  ask(code, insn);
  finish(code, &a);
}

/* Each instruction is one store, as every instruction is on a fixed-width target. */
CASE(restyled) {
  const Style *style = CHOSEN(styles, style_count);
  Asm a;
  u8 *code = code_page() + 64;
  for (int round = 0; round < 2; round++) {
    start(&a, code);
    EMIT(&a, style->emit(&a, op_mov(1, 7)));
    EMIT(&a, style->emit(&a, op_jump(0x100 + round)));
    EMIT(&a, style->emit(&a, op_add(2, 9)));
    EMIT(&a, style->emit(&a, op_ret()));
  }
  ask(code, a.list[1]);
  ask(code, a.list[2]);
  finish(code, &a);
}

CASE(scratch_reused) {
  Asm a;
  u8 *scratch = malloc(64), *one = code_page(), *two = one + 64;
  Insn insn = first_compiler(&a, scratch);
  install(&a, one);
  second_compiler(&a, scratch, 0x1234);
  install(&a, two);
  ask(two, insn);
  ask(one, insn);
  finish(one, &a);
}

CASE(installed_over_itself) {
  Asm a;
  u8 *code = code_page();
  first_compiler(&a, malloc(64));
  install(&a, code);
  Insn insn = second_compiler(&a, malloc(64), 0x1234);
  install(&a, code);
  ask(code, insn);
  finish(code, &a);
}

CASE(installed_over_similar) {
  Asm a;
  u8 *code = code_page();
  first_compiler(&a, malloc(64));
  install(&a, code);
  Insn insn = second_compiler(&a, malloc(64), 0x4321);
  install(&a, code);
  ask(code, insn);
  finish(code, &a);
}

/* The assembler takes back its last instructions and emits others. */
CASE(rewound) {
  Asm a;
  start(&a, code_page());
  filler(&a, 2);
  Insn dropped = EMIT(&a, emit(&a, op_store(0x10)));
  a.p -= dropped.size, a.count--;
  EMIT(&a, emit(&a, op_xor(1)));
  Insn insn = EMIT(&a, emit(&a, op_mov(1, 0x10)));
  ask(a.base, insn);
  finish(a.base, &a);
}

/* A read is no write, though an access watchpoint stops for both. */
CASE(read_afterwards) {
  Asm a;
  u8 *code = code_page(), *dump = malloc(64);
  Insn insn = first_compiler(&a, code);
  install(&a, dump);
  MUST(memcmp(code, dump, used(&a)) == 0);
  for (size_t i = 0; i < used(&a); i++) unknown(code[i]);
  ask(code, insn);
  finish(code, &a);
}

CASE(never_written) {
  Asm a;
  u8 *code = code_page();
  first_compiler(&a, code);
  ask_byte(a.p);
  ask_at(code + 512, 2);
  stop_here();
}

CASE(mapped_afresh) {
  Asm a;
  start(&a, code_page());
  Insn zero = EMIT(&a, emit(&a, op_zero()));
  MUST(mmap(a.base, PAGE, RWX, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == a.base);
  fact("fresh", a.base, 0, PAGE, "");
  ask(a.base, zero);
  stop_here();
}

CASE(copy_of_nothing) {
  u8 *blank = new_pages(PAGE, RW), *code = code_page();
  COPY(code, blank, 64, memcpy(code, blank, unknown(64)));
  ask_byte(code + 9);
  stop_here();
}
