/* Emitters of every shape, and loads that feed them without being copies. */
#include "assembler.h"
#include "pages.h"

CASE(style) {
  const Style *style = CHOSEN(styles, style_count);
  Asm a;
  start(&a, code_page() + 256);
  EMIT(&a, style->emit(&a, op_add(1, 0x01020304)));
  Insn push = EMIT(&a, style->emit(&a, op_push(3)));
  Insn mov = EMIT(&a, style->emit(&a, op_mov(0, 0x0a0b0c0d)));
  EMIT(&a, style->emit(&a, op_xor(2)));
  Insn branch = EMIT(&a, style->emit(&a, op_branch(5, 0)));
  EMIT(&a, style->emit(&a, op_store(0x40)));
  EMIT(&a, style->emit(&a, op_ret()));
  ask(a.base, mov);
  ask(a.base, push);
  ask(a.base, branch);
  finish(a.base, &a);
}

static void ask_and_finish(Asm *a, Insn insn) {
  filler(a, 2);
  ask(a->base, insn);
  finish(a->base, a);
}

CASE(byte_of_operand) {
  Asm a;
  start(&a, malloc(64));
  Insn mov = EMIT(&a, emit(&a, op_mov(0, 0x0a0b0c0d)));
  filler(&a, 2);
  u8 *code = install(&a, code_page());
  ask_byte(field_of(code, mov) + 1);
  finish(code, &a);
}

CASE(byte_of_data) {
  double *pool = malloc(4 * sizeof *pool);
  u8 *data = code_page();
  WRITE(pool, 8, pool[0] = 1.5 * (double)unknown(3));
  WRITE(pool + 1, 8, pool[1] = 0.1 * (double)unknown(7));
  COPY(data, pool, 16, memcpy(data, pool, unknown(16)));
  ask_byte(data + 14);
  ask_byte(data);
  stop_here();
}

#ifndef __aarch64__
static const u8 constant_opcodes[] = {0x50, 0x51, 0x52, 0x53, 0x90, 0xc3};

CASE(opcode_table) {
  Asm a;
  start(&a, code_page());
  Insn insn = EMIT(&a, put8(&a, constant_opcodes[unknown(2)]));
  ask_and_finish(&a, insn);
}

CASE(writable_opcode_table) {
  u8 *table = malloc(8);
  for (int i = 0; i < 8; i++, TICK()) table[i] = 0x50 + i;
  Asm a;
  start(&a, code_page());
  EMIT(&a, put8(&a, table[unknown(5)]));
  Insn insn = EMIT(&a, put8(&a, table[unknown(2)]));
  EMIT(&a, put8(&a, table[unknown(7)]));
  ask_and_finish(&a, insn);
}

typedef struct {
  uint32_t immediate;
  u8 kind, opcode;
  uint16_t long_opcode;
} Node;

OPAQUE static Node *build_ir(int count) {
  Node *ir = calloc(count, sizeof *ir);
  for (int i = 0; i < count; i++, TICK())
    ir[i] = (Node){0x7000u + i, 1, 0xb8 + i, 0xc081 + (i << 8)};
  return ir;
}

static inline void lower_mov(Asm *a, const Node *node) {
  *a->p = node->opcode;
  *(any32 *)(a->p + 1) = node->immediate;
  a->p += 5;
}

CASE(ir_fields) {
  Node *ir = build_ir(4);
  Asm a;
  start(&a, code_page());
  for (int i = 0; i < 4; i++) EMIT(&a, lower_mov(&a, &ir[i]));
  ask(a.base, a.list[2]);
  ask_byte(field_of(a.base, a.list[1]) + 1);
  finish(a.base, &a);
}

/* The same load and store run in a tight loop, but the offset between them changes each turn. */
CASE(ir_loop) {
  Node *ir = build_ir(4);
  Asm a;
  start(&a, code_page());
  WRITE(a.base, 20, for (size_t i = 0, n = unknown(4); i < n; i++) lower_mov(&a, &ir[i]));
  ask_at(a.base + 10, 5);
  ask_byte(a.base + 6);
  stop_here();
}

CASE(ir_two_byte_opcode) {
  Node *ir = build_ir(2);
  Asm a;
  start(&a, code_page());
  Insn insn = EMIT(&a, *(any16 *)a.p = ir[1].long_opcode, a.p += 2, put32(&a, ir[1].immediate));
  ask_and_finish(&a, insn);
}

/* Eight bytes loaded and stored at once, as a word loop would. */
CASE(ir_wide_constant) {
  uint64_t *constant = malloc(sizeof *constant);
  *constant = 0x1122334455667788u + unknown(1);
  Asm a;
  start(&a, code_page());
  Insn insn = EMIT(&a, put8(&a, 0x48), put8(&a, 0xb8), *(any64 *)a.p = *constant, a.p += 8);
  ask_byte(a.base + insn.offset + 4);
  stop_here();
}

/* More live values than registers, across a call. */
OPAQUE static void emit_under_pressure(Asm *a, int b, int c, int d, int e, int f, int g, int h) {
  int i = (int)unknown(b + 1), j = (int)unknown(c + 1), k = (int)unknown(d + 1);
  tick();
  EMIT(a, *a->p++ = h);
  EMIT(a, *a->p++ = i);
  EMIT(a, *a->p++ = g);
  EMIT(a, *a->p++ = j);
  EMIT(a, *a->p++ = k);
  unknown(b ^ c ^ d ^ e ^ f);
}

CASE(spills) {
  Asm a;
  start(&a, code_page());
  emit_under_pressure(&a, 0x50, 0x51, 0x52, 0x53, 0x54, 0x55, 0x56);
  ask(a.base, a.list[0]);
  ask(a.base, a.list[1]);
  finish(a.base, &a);
}

/* Neighbouring locals go to neighbouring bytes, but each is a scalar. */
CASE(scalar_locals) {
  volatile u8 first = 0x31, second = 0xc0;
  Asm a;
  start(&a, code_page());
  Insn insn = EMIT(&a, put8(&a, first), put8(&a, second));
  ask_and_finish(&a, insn);
}

CASE(popped_value) {
  Asm a;
  start(&a, code_page());
  size_t value = unknown(0x53);
  __asm__ volatile("push %0; xor %0, %0; pop %0" : "+r"(value));
  Insn insn = EMIT(&a, *a.p++ = value);
  ask_and_finish(&a, insn);
}

static const u8 prologue[] = {0x55, 0x53, 0xb8, 1, 2, 3, 4, 0xb9, 5,    6,
                              7,    8,    0xba, 9, 8, 7, 6, 0x5b, 0x5d, 0xc3};

CASE(read_only_template) {
  u8 *code = code_page();
  TEMPLATE(code, prologue, sizeof prologue, memcpy(code, prologue, unknown(sizeof prologue)));
  PATCH(code + 8, 4, set_operand(code + 8, 0x99));
  ask_at(code + 7, 5);
  ask_at(code, 1);
  stop_here();
}

/* The compiler may take these bytes from the table, from its own copy, or from immediates. */
CASE(inlined_template) {
  u8 *code = code_page();
  WRITE(code, sizeof prologue, loosely(), memcpy(code, prologue, sizeof prologue));
  ask_at(code + 7, 5);
  stop_here();
}

CASE(two_instructions_one_store) {
  u8 *code = code_page();
  WRITE(code, 4, *(any32 *)code = 0xc3c03155 + unknown(0));
  ask_at(code + 1, 2);
  ask_at(code + 3, 1);
  stop_here();
}

CASE(padding_by_memset) {
  u8 *code = code_page();
  WRITE(code, 100, memset(code, 0x90, unknown(100)));
  WRITE(code + 100, 3000, memset(code + 100, 0xcc, unknown(3000)));
  ask_at(code + 41, 1);
  ask_at(code + 2000, 1);
  stop_here();
}

/* The register goes into the opcode afterwards, within one emitter. */
OPAQUE static void emit_push_in_two_steps(Asm *a, int reg) {
  put8(a, 0x50);
  a->p[-1] |= reg;
}

CASE(opcode_in_two_steps) {
  Asm a;
  start(&a, code_page());
  Insn insn = EMIT(&a, loosely(), emit_push_in_two_steps(&a, 3));
  ask_and_finish(&a, insn);
}

CASE(opcode_ored_into_zeros) {
  Asm a;
  start(&a, code_page());
  Insn insn = EMIT(&a, *a.p++ |= unknown(0xb9), put32(&a, 0x1234));
  ask_and_finish(&a, insn);
}

/* Decoded from its start, the constant swallows the instruction after it. */
CASE(data_among_code) {
  Asm a;
  start(&a, malloc(64));
  filler(&a, 1);
  EMIT(&a, put8(&a, 0xeb), put8(&a, 4));
  WRITE(a.p - 4, 4, put32(&a, 0xb8480606));
  Insn insn = EMIT(&a, emit(&a, op_xor(1)));
  filler(&a, 3);
  u8 *code = install(&a, code_page());
  ask(code, insn);
  finish(code, &a);
}

/* Fifteen bytes that straddle three aligned words, patched at the far end. */
CASE(longest_instruction) {
  Asm a;
  start(&a, code_page() + 13);
  Insn insn = EMIT(&a, put32(&a, 0x3e3e3e3e), emit(&a, (Op){0x2484c7, 3, 4, 8}), put32(&a, 1));
  filler(&a, 1);
  BIND(a.base, insn, 0x55667788);
  ask_and_finish(&a, insn);
}
#endif

CASE(across_pages) {
  Asm a;
  start(&a, new_pages(2 * PAGE, RWX) + PAGE - 4);
  Insn insn = EMIT(&a, emit(&a, op_store(0)));
  filler(&a, 1);
  BIND(a.base, insn, 0x55667788);
  ask_and_finish(&a, insn);
}

CASE(end_of_mapping) {
  u8 *pages = new_pages(2 * PAGE, RWX);
  unmap(pages + PAGE, PAGE);
  Asm a;
  start(&a, pages + PAGE - op_size(op_ret()));
  ask(a.base, EMIT(&a, emit(&a, op_ret())));
  finish(a.base, &a);
}
