/* The unwind data that JITs have registered in the target. It is read when an address outside
 * every module is asked about, and trusted only until the target moves. */
#ifndef JITSRC_UNWIND_JIT_CODE_H
#define JITSRC_UNWIND_JIT_CODE_H

#include "symbols/jit_interface.h"
#include "unwind/address_space.h"

struct jit_unit {
  struct module *module; /* Its addresses are absolute. */
  uint64_t start, end;
  enum rule_source source;
  uint64_t descriptor; /* Of a symfile, with its entry. */
  struct jit_entry entry;
  uint64_t checked; /* The last `moves` at which it was known to be there. */
};

/* A zeroed one is empty. */
struct jit_code {
  VECTOR(struct jit_unit) units;
  uint64_t moves; /* Add one when the target has run. */
  bool complete;  /* Clear it then too. */
};

void jit_code_deinit(struct jit_code *jit);

/* The unit with rules for `address`, or, if `for_name`, with a symbol for it. It is valid until
 * the next call. */
const struct jit_unit *jit_code_find(struct jit_code *jit, struct address_space *space,
                                     const struct memory *memory, uint64_t address, bool for_name);

#endif
