/* The ways in which engines change an operand. */
#include "assembler.h"

static void patch_store(u8 *field, uint32_t operand) { set_operand(field, operand); }

static void patch_add(u8 *field, uint32_t operand) {
  uint32_t change = unknown(with_operand(field, operand) - *(any32 *)field);
  *(any32 *)field += change;
}

static void patch_bytes(u8 *field, uint32_t operand) {
  uint32_t word = with_operand(field, operand);
  loosely();
  for (size_t i = 0, n = unknown(4); i < n; i++, TICK()) field[i] = word >> 8 * i;
}

static void patch_memcpy(u8 *field, uint32_t operand) {
  uint32_t word = with_operand(field, operand);
  loosely(); /* The C library stores four bytes twice. */
  memcpy(field, &word, unknown(sizeof word));
}

/* `word` with the four bytes at `offset` replaced. */
static inline uint64_t splice(uint64_t word, unsigned offset, uint32_t bytes) {
  return (word & ~((uint64_t)0xffffffff << 8 * offset)) | (uint64_t)bytes << 8 * offset;
}

/* Covers the opcode, and the end of the instruction before. */
static void patch_word_before(u8 *field, uint32_t operand) {
  any64 *word = (any64 *)(field - 4);
  loosely();
  *word = splice(*word, unknown(4), with_operand(field, operand));
}

/* Covers the start of the next instruction, or all of it. */
static void patch_word_after(u8 *field, uint32_t operand) {
  any64 *word = (any64 *)field;
  loosely();
  *word = splice(*word, unknown(0), with_operand(field, operand));
}

static void patch_xor(u8 *field, uint32_t operand) {
  uint64_t change = with_operand(field, operand) ^ *(any32 *)field;
  loosely();
  *(any64 *)(field - 2) ^= change << unknown(16);
}

/* Swaps each aligned word that holds part of the field, as for code that other threads run. */
static void patch_atomic(u8 *field, uint32_t operand) {
  uint64_t bytes = with_operand(field, operand), mask = 0xffffffff;
  unsigned shift = (uintptr_t)field % 4 * 8;
  uint32_t *word = (uint32_t *)(field - shift / 8);
  loosely();
  for (bytes <<= shift, mask <<= shift; mask; mask >>= 32, bytes >>= 32, word++, TICK()) {
    uint32_t old = *word;
    MUST(__sync_bool_compare_and_swap(word, old, (old & ~(uint32_t)mask) | (uint32_t)bytes));
  }
}

/* Takes the bytes around the field out, changes them, and puts them all back. */
static void patch_round_trip(u8 *field, uint32_t operand) {
  u8 window[12];
  loosely();
  memcpy(window, field - 4, unknown(sizeof window));
  set_operand(window + 4, operand);
  memcpy(field - 4, window, unknown(sizeof window));
}

const Patcher patchers[] = {
    {"store", patch_store},
    {"add", patch_add},
    {"bytes", patch_bytes},
    {"memcpy", patch_memcpy},
    {"word_before", patch_word_before},
    {"word_after", patch_word_after},
    {"xor", patch_xor},
    {"atomic", patch_atomic},
    {"round_trip", patch_round_trip},
};
const size_t patcher_count = COUNT(patchers);
