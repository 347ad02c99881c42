/* A few instructions. The x86 ones mean the same in 32-bit and 64-bit code. */
#ifndef ISA_H
#define ISA_H

#include "ledger.h"

/* `opcode` is little-endian. A patchable instruction has its operand in its last four bytes. */
typedef struct {
  uint32_t opcode;
  u8 opcode_size, operand_size;
  uint32_t operand;
} Op;

#ifdef __aarch64__
enum { OPERAND_SHIFT = 5, OPERAND_MASK = 0xfff << OPERAND_SHIFT };

/* Folded, so that operands which differ only in their high bits still differ. */
static inline uint32_t operand_bits(uint32_t operand) {
  return (operand ^ operand >> 12 ^ operand >> 24) << OPERAND_SHIFT & OPERAND_MASK;
}
static inline Op op_word(uint32_t word, uint32_t operand) {
  return (Op){word | operand_bits(operand), 4, 0, 0};
}
static inline Op op_mov(unsigned reg, uint32_t value) { return op_word(0x52800000 | reg, value); }
static inline Op op_add(unsigned reg, uint32_t value) { return op_word(0x11000000 | reg, value); }
static inline Op op_store(uint32_t offset) { return op_word(0xb9000001, offset); }
static inline Op op_branch(unsigned test, uint32_t to) { return op_word(0x54000000 | test, to); }
static inline Op op_jump(uint32_t to) { return op_word(0x14000000, to); }
static inline Op op_xor(unsigned reg) { return op_word(0x4a000000 | reg, 0); }
static inline Op op_push(unsigned reg) { return op_word(0xf81f0fe0 | reg, 0); }
static inline Op op_zero(void) { return op_word(0x52800000, 0); }
static inline Op op_long_nop(void) { return op_word(0xd503201f, 0); }
static inline Op op_ret(void) { return op_word(0xd65f03c0, 0); }

/* The last four bytes of an instruction, given a new operand. */
static inline uint32_t with_operand(const u8 *field, uint32_t operand) {
  return (*(const any32 *)field & ~OPERAND_MASK) | operand_bits(operand);
}
#else
static inline Op op_mov(unsigned reg, uint32_t value) { return (Op){0xb8 + reg, 1, 4, value}; }
static inline Op op_add(unsigned reg, uint32_t n) { return (Op){0xc081 + (reg << 8), 2, 4, n}; }
static inline Op op_store(uint32_t offset) { return (Op){0x248489, 3, 4, offset}; }
static inline Op op_branch(unsigned cc, uint32_t to) { return (Op){0x800f + (cc << 8), 2, 4, to}; }
static inline Op op_jump(uint32_t to) { return (Op){0xe9, 1, 4, to}; }
static inline Op op_xor(unsigned reg) { return (Op){0xc031 + (reg * 9 << 8), 2, 0, 0}; }
static inline Op op_push(unsigned reg) { return (Op){0x50 + reg, 1, 0, 0}; }
/* Every byte is zero, so storing it on a fresh page changes nothing. */
static inline Op op_zero(void) { return (Op){0, 2, 0, 0}; }
static inline Op op_long_nop(void) { return (Op){0x0f, 1, 4, 0x441f}; }
static inline Op op_ret(void) { return (Op){0xc3, 1, 0, 0}; }

static inline uint32_t with_operand(const u8 *field, uint32_t operand) {
  (void)field;
  return operand;
}
#endif

static inline unsigned op_size(Op op) { return op.opcode_size + op.operand_size; }
static inline uint64_t op_bits(Op op) {
  return op.opcode | (uint64_t)op.operand << 8 * op.opcode_size;
}

#endif
