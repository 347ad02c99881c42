/* Reads code backwards to find the instructions that can have put a byte where it is. Nothing here
 * moves the target: that costs thousands of times more. */
#ifndef JITSRC_COPY_FLOW_H
#define JITSRC_COPY_FLOW_H

#include "copy/code.h"

enum { FLOW_MAX_CALLS = 3, FLOW_MAX_SOURCES = 24, FLOW_MAX_STORES = 48 };

/* A byte that is being followed, just before the instruction at registers.pc. */
struct position {
  struct registers registers;
  uint8_t place; /* PLACE_MEMORY for a stack slot. */
  uint64_t byte; /* Its offset in the register, or the slot's address. */
  /* The calls that were entered backwards, through their returns, and are yet to be left. */
  uint64_t calls[FLOW_MAX_CALLS];
  uint8_t call_count;
};

enum source_kind {
  SOURCE_INSN,    /* `insn` wrote it. The position is before that, with the byte not yet moved. */
  SOURCE_PASSED,  /* It crossed a call or a return, and is at the position, in another function. */
  SOURCE_UNKNOWN, /* The code does not say what ran before the position. */
};

struct source {
  enum source_kind kind;
  const struct insn *insn;
  struct position position;
};

struct sources {
  struct source items[FLOW_MAX_SOURCES];
  unsigned count;
  bool countless; /* There are too many to list. No copy gets its bytes in so many ways. */
};

/* It may also hold addresses that were never added. */
struct address_set {
  uint64_t bits[256];
};

static inline void address_set_add(struct address_set *set, uint64_t address) {
  set->bits[address / 64 % COUNT_OF(set->bits)] |= UINT64_C(1) << address % 64;
}

static inline bool address_set_has(const struct address_set *set, uint64_t address) {
  return set->bits[address / 64 % COUNT_OF(set->bits)] >> address % 64 & 1;
}

/* What lies on the ways from the sources to the position. It adds up over several questions. */
struct passage {
  struct address_set addresses; /* Of instructions, and of functions called. */
  struct {
    uint64_t address, size;
  } stores[FLOW_MAX_STORES];
  unsigned store_count;
  bool stores_elsewhere;
};

void passage_add_store(struct passage *passage, const struct arch *arch, const struct insn *insn,
                       const struct registers *before);

/* There is always at least one. `passage` may be NULL. */
void flow_sources(struct code *code, const struct position *position, struct sources *sources,
                  struct passage *passage);

/* The lane by which a SOURCE_INSN wrote the byte (NULL: it computed it), and the byte's offset. */
const struct lane *source_lane(const struct arch *arch, const struct source *source,
                               unsigned *offset);

/* Whether a load takes back a scalar that was parked on the stack. If so, `slot` follows it. */
bool flow_is_reload(struct code *code, const struct insn *insn, const struct position *before,
                    unsigned offset, struct position *slot);

/* What a byte can turn out to be, over every way to it. */
enum prospect {
  PROSPECT_ZERO = 1,
  PROSPECT_COMPUTED = 2,
  PROSPECT_LOADED = 4,  /* Or not known. */
  PROSPECT_MERGED = 8,  /* Loaded, then combined bitwise with something else. */
  PROSPECT_ALTERED = 16 /* Loaded, then changed by arithmetic. */
};

unsigned flow_prospects(struct code *code, const struct position *position);
/* The same for one input of an instruction, which `before` stands before. */
unsigned flow_input_prospects(struct code *code, const struct insn *insn,
                              const struct position *before, unsigned place, unsigned byte);
/* Whether that would give PROSPECT_ZERO alone, which is much quicker to tell. */
bool flow_input_is_zero(struct code *code, const struct insn *insn, const struct position *before,
                        unsigned place, unsigned byte);

#endif
