/* capstone for x86 and x86-64, with what it lacks. Both decoders, insn.h and effects.h, use it. */
#ifndef JITSRC_ARCH_CAPSTONE_X86_H
#define JITSRC_ARCH_CAPSTONE_X86_H

#include <capstone/capstone.h>

#include "arch/arch.h"

/* A zeroed one is closed. */
struct capstone {
  csh handle;
  cs_insn *decoded; /* What capstone_decode() last gave. */
};

/* False if out of memory. Call capstone_close() either way. */
bool capstone_open(struct capstone *capstone, const struct arch *arch);
void capstone_close(struct capstone *capstone);

static inline bool capstone_decode(struct capstone *capstone, const uint8_t *bytes, size_t size,
                                   uint64_t address) {
  return cs_disasm_iter(capstone->handle, &bytes, &size, &address, capstone->decoded);
}

/* The mnemonic, without prefixes. */
const char *x86_name(const cs_insn *decoded);
/* Whether `name` is one of the space-separated `names`, of which one that ends in * is a prefix. */
bool x86_named(const char *name, const char *names);

/* capstone's `access` flags are wrong for most vector stores (4.0.2 and 5.0), and for bswap (5.0),
 * so this goes by the mnemonic. */
bool x86_writes_first_operand(const cs_insn *decoded);

/* A piece of a general register. */
struct x86_piece {
  uint8_t number; /* DWARF's; REGISTER_NONE if the register is of another kind. */
  uint8_t byte, size;
};
struct x86_piece x86_piece_of(const struct arch *arch, unsigned capstone_register);

/* A VEX or EVEX instruction, by its encoding alone. capstone 4 refuses many (kmovd, in glibc's
 * string routines), and 5 some. None of them branches. */
struct x86_vector_form {
  uint8_t size;
  uint32_t general, vectors; /* The registers that it may write, by bit. */
};
bool x86_vector_form(const struct arch *arch, const uint8_t *bytes, size_t size,
                     struct x86_vector_form *form);

#endif
