/* The fields of an AArch64 instruction, as the Arm Architecture Reference Manual lays them out. */
#ifndef JITSRC_ARCH_FIELDS_AARCH64_H
#define JITSRC_ARCH_FIELDS_AARCH64_H

#include <stdint.h>

enum { LINK = 30, SP = 31 };

static inline uint32_t field(uint32_t word, unsigned low, unsigned width) {
  return word >> low & ((1U << width) - 1);
}

static inline uint64_t signed_field(uint32_t word, unsigned low, unsigned width) {
  uint64_t sign = 1ULL << (width - 1);
  return (field(word, low, width) ^ sign) - sign;
}

static inline unsigned data_size(uint32_t word) { return word >> 31 ? 8 : 4; }

/* The immediate of a logical instruction: a rotated run of ones, repeated. */
static inline uint64_t bit_pattern(uint32_t word) {
  unsigned selector = field(word, 22, 1) << 6 | (field(word, 10, 6) ^ 63);
  unsigned width = 1U << (31 - __builtin_clz(selector | 2));
  unsigned ones = (field(word, 10, 6) & (width - 1)) + 1, rotation = field(word, 16, 6);
  uint64_t pattern = 0;
  for (unsigned bit = 0; bit < 64; bit++)
    if ((bit + rotation) % width < ones) pattern |= 1ULL << bit;
  return pattern;
}

#endif
