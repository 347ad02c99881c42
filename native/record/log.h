/* A copy of the log that gdb's `record full` keeps: for each instruction, what it overwrote.
 *
 * A position is a count of instructions: at position N, step N is about to run. */
#ifndef JITSRC_RECORD_LOG_H
#define JITSRC_RECORD_LOG_H

#include "arch/insn.h"
#include "vector.h"

enum { VECTOR_BYTES = 64 };

/* Little-endian, as is every machine that bytes can be followed on. */
struct register_file {
  struct registers general;
  uint8_t vectors[PLACE_MEMORY - PLACE_VECTOR][VECTOR_BYTES];
};

static inline size_t general_offset(unsigned number) {
  return offsetof(struct register_file, general.value) + number * sizeof(uint64_t);
}

static inline size_t vector_offset(unsigned number) {
  return offsetof(struct register_file, vectors) + (size_t)number * VECTOR_BYTES;
}

/* Where one of gdb's registers is in a register file. */
struct slot {
  uint16_t offset, size; /* The size is 0 if we have no use for it. */
};

struct effect {
  uint64_t address; /* Or the offset in a register file. */
  size_t data;      /* Where the log's `bytes` has the old value. */
  uint32_t size;
  bool in_memory;
  bool stuck; /* gdb could not write it back, and no longer tries. */
};

struct step {
  uint64_t pc;
  uint64_t store; /* All that it wrote, other than through the kernel, lies in these bytes. */
  uint32_t store_size;
  uint32_t known; /* The general registers that the log is right about. */
  uint32_t first_effect;
  uint32_t number; /* What gdb calls this position. */
  uint8_t skew;    /* How far beyond `pc` the instruction lies that it stands for. */
  bool runs;       /* It is an instruction, and not a write by the user or a signal's delivery. */
};

struct log {
  const struct arch *arch;
  VECTOR(struct step) steps; /* The last stands for the end, and has no effects. */
  VECTOR(struct effect) effects;
  VECTOR(uint8_t) bytes;
  struct register_file last;
  /* gdb numbers a position by the instruction after it, and not by the one before. */
  bool numbers_next;
};

void log_deinit(struct log *log);

static inline size_t log_end(const struct log *log) { return log->steps.count - 1; }

/* The index's first event is the state that the log begins in. */
enum { FIRST_STEP_EVENT = 2 };

#define LOG_FOR_EACH_EFFECT(effect, log, position)                                                 \
  for (const struct effect *(effect) =                                                             \
           (log)->effects.items + (log)->steps.items[position].first_effect;                       \
       (effect) < (log)->effects.items + (log)->steps.items[(position) + 1].first_effect;          \
       (effect)++)

/* Appends one, with its value. False if memory runs out. */
bool log_add_effect(struct log *log, struct effect effect, const void *value);

/* The registers whose old values a step has. Bit N: place N. */
uint64_t log_places(const struct log *log, size_t position);

/* The position that gdb gives a number. False if there is none. */
bool log_find(const struct log *log, uint32_t number, size_t *position);

/* gdb moves by swapping each effect's value with the target's, so those after its position hold new
 * values. Given the registers there in `last`, this gives the registers' effects their old ones,
 * and every step its pc. */
void log_settle_registers(struct log *log, size_t position);

/* Takes the registers from after a step to before it. `size` bytes of the file are kept. */
void log_undo(const struct log *log, size_t position, void *file, size_t size);

void swap_bytes(uint8_t *a, uint8_t *b, size_t size);

#endif
