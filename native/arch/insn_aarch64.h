/* What the parts of the AArch64 decoder share. Each describes one group of encodings, and gives the
 * mask of the bits that make the operation, or 0 if where the bytes go is not known. */
#ifndef JITSRC_ARCH_INSN_AARCH64_H
#define JITSRC_ARCH_INSN_AARCH64_H

#include "arch/fields_aarch64.h"
#include "arch/insn_backend.h"

uint32_t aarch64_immediate(uint32_t word, struct insn *insn);
uint32_t aarch64_scalar(uint32_t word, struct insn *insn);
uint32_t aarch64_vector(uint32_t word, struct insn *insn);
uint32_t aarch64_memory(uint32_t word, struct insn *insn);
uint32_t aarch64_scalable(uint32_t word, unsigned vector_size, struct insn *insn);

/* A register field in which 31 is the stack pointer; one in which it is zero; and a vector's. */
static inline unsigned general_or_sp(uint32_t word, unsigned low) { return field(word, low, 5); }
static inline unsigned general(uint32_t word, unsigned low) {
  return field(word, low, 5) == SP ? PLACE_NONE : field(word, low, 5);
}
static inline unsigned vector(uint32_t word, unsigned low) {
  return PLACE_VECTOR + field(word, low, 5);
}

/* A move in which either register may be the zero register. */
static inline void add_copy(struct insn *insn, unsigned to, unsigned to_byte, unsigned from,
                            unsigned from_byte, unsigned size) {
  if (to == PLACE_NONE) return;
  insn->written |= place_bit(to);
  if (from == PLACE_NONE) insn_add_zero(insn, to, to_byte, size);
  insn_add_move(insn, to, to_byte, from, from_byte, size);
}

static inline void add_combination(struct insn *insn, enum lane_kind kind, unsigned to,
                                   unsigned from, unsigned other, unsigned size) {
  if (to != PLACE_NONE) insn_add_lane(insn, (struct lane){kind, to, from, other, 0, 0, 0, size});
}

/* Writing the low bytes of a register clears the rest. */
static inline void add_result(struct insn *insn, unsigned to, unsigned size) {
  add_copy(insn, to, size, PLACE_NONE, 0, (to < PLACE_VECTOR ? 8 : 16) - size);
}

static inline struct operand at_base(uint32_t word, int64_t displacement, unsigned size) {
  return (struct operand){displacement, size, general_or_sp(word, 5), .index = REGISTER_NONE};
}

#endif
