/* Immediates that are computed long before they are encoded. */
#include "assembler.h"
#include "pages.h"

#ifndef __aarch64__
typedef struct {
  int kind;
  uint32_t immediate;
} Node;

OPAQUE static uint32_t fold_constants(uint32_t x, uint32_t y) {
  VALUE();
  return x * y + 0x01020304;
}

OPAQUE static void new_constant(Node *node, uint32_t value) {
  VALUE();
  node->kind = 1;
  node->immediate = value;
}

OPAQUE static void fold_in_place(Node *node, uint32_t x) {
  VALUE();
  node->immediate = x * x + 0x01020304;
}

OPAQUE static void lower(Node *low, const Node *high) {
  VALUE();
  low->immediate = high->immediate;
}

OPAQUE static void encode_mov(Asm *a, uint32_t immediate) {
  put8(a, 0xb8);
  put32(a, immediate);
}

static void encode_and_ask(const Node *node, int byte) {
  Asm a;
  start(&a, malloc(64));
  filler(&a, 1);
  Insn mov = EMIT(&a, encode_mov(&a, node->immediate));
  filler(&a, 1);
  u8 *code = install(&a, code_page());
  ask_deep(field_of(code, mov) + byte);
  stop_here();
}

CASE(deep_ir_field) {
  Node *node = malloc(sizeof *node);
  fold_in_place(node, 77);
  encode_and_ask(node, 0);
}

CASE(deep_return_value) {
  Node *node = malloc(sizeof *node);
  new_constant(node, fold_constants(1234, 567));
  encode_and_ask(node, 2);
}

CASE(deep_two_irs) {
  Node *high = malloc(sizeof *high), *low = malloc(sizeof *low);
  new_constant(high, fold_constants(4321, 765));
  lower(low, high);
  encode_and_ask(low, 1);
}

CASE(deep_ir_moved) {
  Node *ir = calloc(8, sizeof *ir), *moved = malloc(8 * sizeof *ir);
  fold_in_place(ir + 5, 99);
  memcpy(moved, ir, unknown(8 * sizeof *ir));
  encode_and_ask(moved + 5, 0);
}

/* Engines box a number under a tag, and take it out again with a mask. */
OPAQUE static void box(uint64_t *boxed, const Node *node, uint64_t tag) {
  VALUE();
  register uint64_t bits = tag;
  *boxed = node->immediate | bits;
}

OPAQUE static void unbox(Node *node, const uint64_t *boxed, uint32_t mask) {
  VALUE();
  register uint32_t bits = mask;
  node->immediate = (uint32_t)*boxed & bits;
}

CASE(deep_boxed) {
  Node *high = malloc(sizeof *high), *low = malloc(sizeof *low);
  uint64_t *boxed = malloc(sizeof *boxed);
  fold_in_place(high, 55);
  box(boxed, high, 0xfff8800000000000);
  unbox(low, boxed, 0xffffff);
  encode_and_ask(low, 1);
}

CASE(deep_registers_only) {
  Asm a;
  start(&a, code_page());
  uint32_t value = fold_constants(31, 41);
  Insn mov = EMIT(&a, encode_mov(&a, value));
  ask_deep(field_of(a.base, mov));
  stop_here();
}
#endif
