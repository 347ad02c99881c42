/* A recording that can be run both ways: the one thing that a search drives.
 *
 * native/rr/ implements it for rr, native/record/ for gdb's own `record full`, and the unit tests
 * for a script. Every call gives a status; after any but STATUS_OK the target may be anywhere. */
#ifndef JITSRC_TARGET_H
#define JITSRC_TARGET_H

#include "arch/arch.h"

enum status {
  STATUS_OK,
  STATUS_INTERRUPTED,  /* Ctrl-C. */
  STATUS_NO_REGISTERS, /* The traps need more debug registers than are free. */
  STATUS_NO_MEMORY,
  STATUS_DEFERRED, /* history.defer has put the question off. No target gives this. */
  STATUS_FAILED,   /* The recorder failed, or did what it should not have. */
};

/* Passes a failure on. */
#define TRY(call)                                                                                  \
  do {                                                                                             \
    enum status tried_ = (call);                                                                   \
    if (tried_ != STATUS_OK) return tried_;                                                        \
  } while (0)

enum direction { FORWARD, BACKWARD };

enum trap_kind {
  TRAP_WATCH,     /* Every store to an aligned run of 1 to 8 bytes, and perhaps loads too. */
  TRAP_BREAK,     /* In a module's code. */
  TRAP_HARD_BREAK /* In any code. It takes a debug register. */
};

/* Tells which hits are wanted, to save time. A target may ignore it. */
struct trap_filter {
  enum { FILTER_NONE, FILTER_NOT_AFTER, FILTER_SUM_WITHIN, FILTER_DIGEST } kind;
  /* FILTER_NOT_AFTER: not the accesses of instructions that end at these addresses. */
  const uint64_t *ends;
  size_t end_count;
  /* FILTER_SUM_WITHIN: base + index * scale - low < extent. */
  uint8_t base, index, scale;
  uint64_t low, extent;
  /* FILTER_DIGEST: registers_digest(registers, mask) == low. */
  uint32_t mask;
};

struct trap {
  enum trap_kind kind;
  uint64_t address;
  uint8_t size; /* Of a watch. */
  struct trap_filter filter;
};

static inline bool trap_is(const struct trap *a, const struct trap *b) {
  return a->address == b->address && a->kind == b->kind && a->size == b->size;
}

enum stop_reason {
  STOP_ARRIVED, /* After a step or a jump. */
  STOP_WATCH,   /* Going backward, just before the access; going forward, just after it. */
  STOP_BREAK,
  STOP_SIGNAL,
  STOP_EDGE, /* There is no more recording that way. */
};

/* Two stops are in the order of (event, ticks), where those differ. */
struct stop {
  enum stop_reason reason;
  int32_t thread;
  uint64_t event; /* The event that this moment leads up to. */
  uint64_t ticks;
  struct registers registers;
};

struct target;

struct target_operations {
  /* Where the target is. A command calls this first, and `lend` last. */
  enum status (*acquire)(struct target *, int32_t thread, struct stop *);
  /* Finishes what is under way, so that gdb may look at the target. It can be driven again. */
  enum status (*lend)(struct target *);

  /* A trap is known by its kind, address and size. Removing one that is not there does nothing. */
  enum status (*add_trap)(struct target *, const struct trap *);
  void (*remove_trap)(struct target *, const struct trap *);
  void (*remove_traps)(struct target *);

  /* Runs every thread. Going forward, it does not stop at a breakpoint where it starts. */
  enum status (*resume)(struct target *, enum direction, struct stop *);
  /* Runs one instruction of the thread that stopped last. */
  enum status (*step)(struct target *, enum direction, struct stop *);

  /* Checkpoints are numbered from 1. `save` gives 0 where it cannot make one. */
  enum status (*save)(struct target *, uint64_t *checkpoint);
  void (*discard)(struct target *, uint64_t checkpoint);
  /* Both remove every trap. `seek` goes to the first moment that it can after an event. Where
   * `slow_backward`, event 0 means where the user started, which costs no more than `restore`. */
  enum status (*restore)(struct target *, uint64_t checkpoint, struct stop *);
  enum status (*seek)(struct target *, uint64_t event, struct stop *);

  void (*destroy)(struct target *);
};

struct target {
  const struct target_operations *operations;
  const struct arch *arch;
  struct memory memory;
  struct trace_index *index; /* If the target keeps one of its own. */
  bool counts_steps;         /* Each instruction is an event. */
  unsigned vector_size;      /* Of SVE's registers; 0 if there are none. */
  int32_t process; /* What stands in, on this machine, for the thread that stopped last; or 0. */
  /* Asked every so often while the target runs. True interrupts it. */
  bool (*cancelled)(void *context);
  void *cancel_context;
  /* If not 0, a forward `resume` gives STOP_ARRIVED after about this many milliseconds. */
  unsigned patience;
  /* The instruction of the next forward `step` changes no register but the pc, and the stop that it
   * is given is the present one. */
  bool only_stores;
  bool slow_backward; /* One stop going backward costs as much as hundreds going forward. */
  char failure[160];  /* What went wrong, after STATUS_FAILED. */
};

static inline bool target_cancelled(struct target *target) {
  return target->cancelled && target->cancelled(target->cancel_context);
}

enum { DIGEST_FACTOR = 0x7f4a7c15 };

/* Tells apart two visits to one instruction. Simple enough for rr to work out in a condition. */
static inline uint64_t registers_digest(const struct registers *registers, uint32_t mask) {
  uint64_t digest = 0;
  for (unsigned i = 0; i < REGISTER_LIMIT; i++)
    if (mask >> i & 1) digest = digest * DIGEST_FACTOR + registers->value[i];
  return digest;
}

#endif
