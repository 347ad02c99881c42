/* The GDB JIT interface: the list of symfiles that hangs from a __jit_debug_descriptor. */
#ifndef JITSRC_SYMBOLS_JIT_INTERFACE_H
#define JITSRC_SYMBOLS_JIT_INTERFACE_H

#include "symbols/elf_image.h"
#include "vector.h"

enum { JIT_MAX_ENTRIES = 1 << 20, JIT_MAX_SYMFILE_SIZE = 1 << 28 };

enum jit_action { JIT_NO_ACTION, JIT_REGISTER, JIT_UNREGISTER };

struct jit_descriptor {
  uint32_t action; /* What a call of __jit_debug_register_code announces about `relevant`. */
  uint64_t relevant, first;
};

struct jit_entry {
  uint64_t address, next, previous;
  uint64_t symfile, size;
};

typedef VECTOR(struct jit_entry) jit_entry_list;

/* A descriptor of an unknown version counts as unreadable. */
enum read_status jit_descriptor_read(const struct arch *arch, const struct memory *memory,
                                     uint64_t address, struct jit_descriptor *descriptor);
enum read_status jit_entry_read(const struct arch *arch, const struct memory *memory,
                                uint64_t address, struct jit_entry *entry);

/* Appends each entry of the descriptor at `address` once, in list order: newest first, in most
 * engines. A list that is cyclic or half-written gives the entries up to the fault. False only if
 * cancelled or out of memory. */
bool jit_entries_read(const struct arch *arch, const struct memory *memory, uint64_t address,
                      jit_entry_list *entries);

/* A copy of the entry's symfile for the caller to destroy, or NULL if it is not a readable ELF. */
struct elf_image *jit_symfile_read(const struct memory *memory, const struct jit_entry *entry);

#endif
