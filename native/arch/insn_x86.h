/* What the two halves of the x86 decoder share. */
#ifndef JITSRC_ARCH_INSN_X86_H
#define JITSRC_ARCH_INSN_X86_H

#include "arch/insn_backend.h"

/* An explicit operand, in Intel order and without any mask register. */
struct x86_part {
  uint8_t place; /* PLACE_NONE for an immediate, or a register that we do not follow. */
  uint8_t byte;  /* 1 for ah and its kin. */
  uint16_t size;
  bool immediate;
  int64_t value;
};

struct x86_parts {
  struct x86_part part[4];
  unsigned count;
  bool masked;
  const char *name; /* The mnemonic, without prefixes. */
};

/* Adds the lanes: where each byte of the result came from. */
void x86_add_lanes(const struct x86_parts *parts, struct insn *insn);

#endif
