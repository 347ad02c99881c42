/* One descriptor for each architecture: its general registers, by DWARF number, and its ABI. */
#ifndef JITSRC_ARCH_ARCH_H
#define JITSRC_ARCH_ARCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "memory.h"

enum arch_id { ARCH_X86_64, ARCH_X86, ARCH_AARCH64, ARCH_ARM, ARCH_MIPS64 };

/* Every general register has a DWARF number below REGISTER_LIMIT. */
enum { REGISTER_LIMIT = 32, REGISTER_NONE = 0xff };

/* A value is known or unknown, never assumed. On ARM, bit 0 of `pc` means Thumb. */
struct registers {
  uint64_t pc;
  uint32_t known; /* Bit N: value[N] holds. */
  uint64_t value[REGISTER_LIMIT];
};

struct arch {
  enum arch_id id;
  const char *name; /* x86-64, x86, aarch64, arm, mips64 (little-endian), mips64be */
  uint16_t elf_machine;
  uint8_t word_size;
  bool big_endian;
  uint8_t register_count;            /* The pc is not one of them. */
  const char *const *register_names; /* As gdb spells them. */
  const char *pc_name;
  uint8_t sp, fp;
  uint8_t lr;        /* REGISTER_NONE where a call pushes its return address. */
  uint8_t pc_column; /* The number by which DWARF expressions read the pc. */
  uint32_t callee_saved;
  uint16_t red_zone; /* Bytes below sp that may hold saved registers. */
};

/* NULL if there is no such architecture. */
const struct arch *arch_named(const char *name);
const struct arch *arch_get(enum arch_id id);

/* The DWARF number for a register's name, or REGISTER_NONE. */
unsigned arch_register_named(const struct arch *arch, const char *name);

static inline bool register_known(const struct registers *registers, unsigned number) {
  return number < REGISTER_LIMIT && (registers->known >> number & 1);
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value) {
  registers->value[number] = value;
  registers->known |= UINT32_C(1) << number;
}

static inline uint64_t arch_word_mask(const struct arch *arch) {
  return arch->word_size == 8 ? UINT64_MAX : UINT32_MAX;
}

/* An unsigned integer of up to 8 bytes, in the target's byte order. */
uint64_t arch_integer(const struct arch *arch, const void *bytes, size_t size);
enum read_status arch_read_word(const struct arch *arch, const struct memory *memory,
                                uint64_t address, uint64_t *word);

#endif
