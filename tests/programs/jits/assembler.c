#include "assembler.h"

void start(Asm *a, u8 *buffer) {
  MUST(buffer);
  a->base = a->p = buffer;
  a->count = 0;
}

Insn emitted(Asm *a, Note *note, u8 *before) {
  u8 *low = before < a->p ? before : a->p;
  Insn insn = {(int)(low - a->base), abs((int)(a->p - before))};
  end(note, low, NULL, insn.size);
  MUST(a->count < MAX_INSTRUCTIONS);
  return a->list[a->count++] = insn;
}

OPAQUE void put8(Asm *a, u8 byte) { *a->p++ = byte; }

OPAQUE void put32(Asm *a, uint32_t word) {
  memcpy(a->p, &word, sizeof word);
  a->p += sizeof word;
}

static void emit_inlined(Asm *a, Op op) { emit(a, op); }

static void emit_calls(Asm *a, Op op) {
  for (int i = 0; i < op.opcode_size; i++) put8(a, op.opcode >> 8 * i);
  if (op.operand_size) put32(a, op.operand);
}

static void emit_bytes(Asm *a, Op op) {
  uint64_t bits = op_bits(op);
  for (unsigned i = 0; i < op_size(op); i++, bits >>= 8) put8(a, bits);
}

static void emit_operand_first(Asm *a, Op op) {
  if (op.operand_size) *(any32 *)(a->p + op.opcode_size) = op.operand;
  for (int i = op.opcode_size; i--; TICK()) a->p[i] = op.opcode >> 8 * i;
  a->p += op_size(op);
}

/* The junk past the end looks like the opcode of a move, which the next instruction may be. */
static void emit_wide(Asm *a, Op op) {
  *(any64 *)a->p = op_bits(op) | 0xb8b8b8b8b8b8b8b8 << 8 * op_size(op);
  a->p += op_size(op);
}

static void emit_wide_opcode(Asm *a, Op op) {
  *(any32 *)a->p = op.opcode;
  a->p += op.opcode_size;
  if (op.operand_size) put32(a, op.operand);
}

/* Stores a whole word, but keeps the bytes past the end as they were. */
static void emit_merged(Asm *a, Op op) {
  uint64_t keep = ~(uint64_t)0 << 8 * op_size(op);
  *(any64 *)a->p = (*(any64 *)a->p & keep) | op_bits(op);
  a->p += op_size(op);
}

static void emit_staged(Asm *a, Op op) {
  u8 bytes[8];
  loosely();
  for (unsigned i = 0; i < op_size(op); i++, TICK()) bytes[i] = op_bits(op) >> 8 * i;
  memcpy(a->p, bytes, unknown(op_size(op)));
  a->p += op_size(op);
}

static void emit_scalar_memcpy(Asm *a, Op op) {
  uint64_t bits = op_bits(op);
  loosely();
  memcpy(a->p, &bits, unknown(op_size(op)));
  a->p += op_size(op);
}

static void emit_backward(Asm *a, Op op) {
  if (op.operand_size) *(any32 *)(a->p -= 4) = op.operand;
  for (int i = op.opcode_size; i--; TICK()) *--a->p = op.opcode >> 8 * i;
}

/* As in LuaJIT, the opcode ends a word whose first bytes are junk for the next instruction. */
static void emit_backward_wide(Asm *a, Op op) {
  if (op.operand_size) *(any32 *)(a->p -= 4) = op.operand;
  uint64_t word = (uint64_t)op.opcode << 32 | 0xfdfdfdfd;
  *(any32 *)(a->p - 4) = word >> 8 * op.opcode_size;
  a->p -= op.opcode_size;
}

const Style styles[] = {
    {"inlined", emit_inlined, 0},
    {"calls", emit_calls, 0},
    {"bytes", emit_bytes, 0},
    {"operand_first", emit_operand_first, 0},
    {"wide", emit_wide, 0},
    {"wide_opcode", emit_wide_opcode, 0},
    {"merged", emit_merged, 0},
    {"staged", emit_staged, 0},
    {"scalar_memcpy", emit_scalar_memcpy, 0},
    {"backward", emit_backward, 1},
    {"backward_wide", emit_backward_wide, 1},
};
const size_t style_count = COUNT(styles);

static void filler_one(void *context) {
  Asm *a = context;
  if (a->count % 2)
    EMIT(a, emit(a, op_add(a->count % 4, 0x01010101u * a->count)));
  else
    EMIT(a, emit(a, op_mov(a->count % 4, 0x10203040u + a->count)));
}

void filler(Asm *a, int count) {
  while (count--) spell(filler_one, a);
}

u8 *install(const Asm *a, u8 *to) {
  COPY(to, a->base, used(a), memcpy(to, a->base, unknown(used(a))));
  return to;
}

void ask(const u8 *code, Insn insn) { ask_at(code + insn.offset, insn.size); }

void finish(const u8 *code, const Asm *a) {
  for (int i = 0; i < a->count; i++)
    fact("listed", code + a->list[i].offset, 0, a->list[i].size, "");
  stop_here();
}
