/* Runs instructions on paper. It reads the target's memory, keeps its own stores aside, and knows
 * where each value came from. */
#ifndef JITSRC_UNWIND_ANALYSIS_MACHINE_H
#define JITSRC_UNWIND_ANALYSIS_MACHINE_H

#include "unwind/analysis/code.h"
#include "vector.h"

enum value_kind {
  VALUE_UNKNOWN,
  VALUE_ORIGINAL, /* Whatever register number `bits` held as the function was entered. */
  /* From here on, `bits` can be calculated with. */
  VALUE_COMPUTED,
  VALUE_FRAME,  /* An address on a stack that, as the function was entered, stood at ENTRY_SP. */
  VALUE_KEPT,   /* An unchanged copy of one of the frame's registers, last stored at `origin`. */
  VALUE_LOADED, /* An unchanged copy of the target's word at `origin`. */
};

/* The stand-in for a function's first stack pointer, and the number of its return address. */
enum { ENTRY_SP = 0x70000000, ORIGINAL_RETURN = REGISTER_LIMIT };

struct value {
  uint64_t bits, origin;
  enum value_kind kind;
};

static inline bool value_is_known(struct value value) { return value.kind >= VALUE_COMPUTED; }
static inline bool value_is_copy(struct value value) { return value.kind >= VALUE_KEPT; }

/* The stores of every machine in a search, as a tree, so that copying a machine copies none. */
struct store {
  uint64_t address;
  uint32_t size;
  uint32_t earlier; /* Its index + 1, or 0. */
  struct value value;
};

struct stores {
  VECTOR(struct store) all;
};

struct machine {
  struct code *code;
  struct stores *stores;
  uint32_t last_store; /* Its index + 1, or 0. */
  uint32_t written;    /* The registers that have been assigned, by bit. */
  uint64_t table;      /* The base of the last array of words that was indexed, or 0. */
  struct {
    bool known;
    uint8_t size;
    uint64_t left, right;
  } compared;
  struct value slots[SLOT_COUNT];
};

/* From a frame's registers, as they are now. */
void machine_init_frame(struct machine *machine, struct code *code, struct stores *stores,
                        const struct registers *registers);
/* From a function's first instruction, knowing nothing. */
void machine_init_entry(struct machine *machine, struct code *code, struct stores *stores);

void machine_apply(struct machine *machine, const struct effects *effects);
/* As if a function that keeps to the ABI had been called, and had returned. */
void machine_skip_call(struct machine *machine, unsigned popped);

/* Whether the function at `entry` returns with more on the stack than it found, as one does that
 * builds its caller's frame. Such a call cannot be skipped. */
bool machine_callee_builds_frame(const struct machine *machine, uint64_t entry);
/* Does what a call does before its callee runs. */
void machine_enter_call(struct machine *machine, uint64_t return_address);

enum verdict { VERDICT_NO, VERDICT_YES, VERDICT_EITHER };
enum verdict machine_decide(const struct machine *machine, enum condition condition);

struct value machine_load(const struct machine *machine, struct value address, unsigned size);
/* The address, as a VALUE_FRAME, at which the original value of a register now lies. */
bool machine_find_saved(const struct machine *machine, unsigned number, uint64_t *address);

static inline struct value machine_sp(const struct machine *machine) {
  return machine->slots[machine->code->arch->sp];
}

#endif
