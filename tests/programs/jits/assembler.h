/* The ways in which engines put an instruction into a buffer, and change it afterwards. */
#ifndef ASSEMBLER_H
#define ASSEMBLER_H

#include "isa.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_INSTRUCTIONS = 256 };

/* An instruction's place, from the assembler's `base`. */
typedef struct {
  int offset, size;
} Insn;

typedef struct {
  u8 *base, *p;
  int count;
  Insn list[MAX_INSTRUCTIONS];
} Asm;

void start(Asm *a, u8 *buffer);
static inline size_t used(const Asm *a) { return a->p - a->base; }
Insn emitted(Asm *a, Note *note, u8 *before);

/* Runs code that writes one instruction and moves `a->p` over it, in either direction. */
#define EMIT(a, ...)                                                                               \
  ({                                                                                               \
    u8 *before_ = (a)->p;                                                                          \
    Note *note_ = begin("emit", __func__, __LINE__);                                               \
    __VA_ARGS__;                                                                                   \
    FENCE();                                                                                       \
    emitted(a, note_, before_);                                                                    \
  })

void put8(Asm *a, u8 byte);
void put32(Asm *a, uint32_t word);

static inline void emit(Asm *a, Op op) {
  *a->p++ = (u8)op.opcode;
  if (op.opcode_size > 1) *a->p++ = (u8)(op.opcode >> 8);
  if (op.opcode_size > 2) *a->p++ = (u8)(op.opcode >> 16);
  if (op.opcode_size > 3) *a->p++ = (u8)(op.opcode >> 24);
  if (op.operand_size) *(any32 *)a->p = op.operand;
  a->p += op.operand_size;
}

typedef struct {
  const char *name;
  void (*emit)(Asm *a, Op op);
  int backward;
} Style;
extern const Style styles[];
extern const size_t style_count;

/* Gives the instruction that ends with `field` a new operand. Some read and write back the eight
 * bytes before the field or after it. */
typedef struct {
  const char *name;
  void (*patch)(u8 *field, uint32_t operand);
} Patcher;
extern const Patcher patchers[];
extern const size_t patcher_count;

static inline u8 *field_of(u8 *code, Insn insn) { return code + insn.offset + insn.size - 4; }
static inline void set_operand(u8 *field, uint32_t operand) {
  *(any32 *)field = with_operand(field, operand);
}
#define BIND(code, insn, to) PATCH(field_of(code, insn), 4, set_operand(field_of(code, insn), to))

/* The entry of `table` that the case's argument names. */
#define CHOSEN(table, count)                                                                       \
  ({                                                                                               \
    size_t i_ = 0;                                                                                 \
    while (i_ < (count) && strcmp((table)[i_].name, argument) != 0) i_++;                          \
    MUST(i_ < (count));                                                                            \
    &(table)[i_];                                                                                  \
  })

/* Adds `count` ordinary instructions. */
void filler(Asm *a, int count);
/* Copies the code to `to` with the C library, and returns `to`. */
u8 *install(const Asm *a, u8 *to);

/* In these, `code` is where the assembler's `base` has got to. */
void ask(const u8 *code, Insn insn);
/* Notes every instruction, for questions about the whole function, and stops. */
void finish(const u8 *code, const Asm *a);

#ifdef __cplusplus
}
#endif
#endif
