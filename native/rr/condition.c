#include "rr/condition.h"

/* From "Bytecode Descriptions" in gdb's manual. */
enum opcode {
  OP_ADD = 0x02,
  OP_SUB = 0x03,
  OP_MUL = 0x04,
  OP_NOT = 0x0e,
  OP_AND = 0x0f,
  OP_OR = 0x10,
  OP_EQUAL = 0x13,
  OP_LESS_UNSIGNED = 0x15,
  OP_CONST64 = 0x25,
  OP_REGISTER = 0x26,
  OP_END = 0x27,
};

enum { MAX_ENDS = 256 };

struct program {
  uint8_t bytes[16 * (MAX_ENDS + 1)];
  size_t size;
};

static void put(struct program *program, enum opcode opcode, uint64_t operand, unsigned size) {
  program->bytes[program->size++] = opcode;
  while (size--) program->bytes[program->size++] = operand >> 8 * size;
}

static void put_constant(struct program *program, uint64_t value, enum opcode then) {
  put(program, OP_CONST64, value, 8);
  put(program, then, 0, 0);
}

/* Adds a register, times `scale`, to the top of the stack. */
static void put_term(struct program *program, const struct replay_description *description,
                     unsigned reg, unsigned scale) {
  if (reg == REGISTER_NONE) return;
  put(program, OP_REGISTER, description->registers[reg].number, 2);
  if (scale != 1) put_constant(program, scale, OP_MUL);
  put(program, OP_ADD, 0, 0);
}

void condition_append(struct link *link, const struct arch *arch,
                      const struct replay_description *description,
                      const struct trap_filter *filter) {
  struct program program;
  program.size = 0;
  put(&program, OP_CONST64, 0, 8);
  switch (filter->kind) {
  case FILTER_NONE: return;
  case FILTER_NOT_AFTER:
    if (description->convention.watch_stops_early) return;
    for (size_t i = 0; i < filter->end_count && i < MAX_ENDS; i++) {
      put(&program, OP_REGISTER, description->pc.number, 2);
      put_constant(&program, filter->ends[i], OP_EQUAL);
      put(&program, OP_OR, 0, 0);
    }
    put(&program, OP_NOT, 0, 0);
    break;
  case FILTER_SUM_WITHIN:
    put_term(&program, description, filter->base, 1);
    put_term(&program, description, filter->index, filter->scale);
    put_constant(&program, filter->low, OP_SUB);
    put_constant(&program, arch_word_mask(arch), OP_AND);
    put_constant(&program, filter->extent, OP_LESS_UNSIGNED);
    break;
  case FILTER_DIGEST:
    for (unsigned reg = 0; reg < REGISTER_LIMIT; reg++) {
      if (!(filter->mask >> reg & 1)) continue;
      put_constant(&program, DIGEST_FACTOR, OP_MUL);
      put_term(&program, description, reg, 1);
    }
    put_constant(&program, filter->low, OP_EQUAL);
    break;
  }
  put(&program, OP_END, 0, 0);
  link_print(link, ";X%zx,", program.size);
  link_hex(link, program.bytes, program.size);
}
