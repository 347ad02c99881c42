/* The stacks of the stores that a search has seen, each kept once. */
#ifndef JITSRC_HISTORY_STACKS_H
#define JITSRC_HISTORY_STACKS_H

#include "host.h"
#include "unwind/unwinder.h"

struct stack {
  struct stack *next; /* In its bucket. */
  uint64_t hash;
  uint32_t id, count;
  bool complete, named; /* It reaches the outermost frame; the host has been told of it. */
  bool unpatterned;     /* No pattern matches it. */
  uint64_t pcs[];       /* Innermost first. */
};

struct stacks {
  struct stack **buckets;
  uint32_t bucket_count, count;
};

void stacks_deinit(struct stacks *stacks);

/* The stack of `stop`. The target's memory must be as it was then, but for the store there.
 * `in_call` says that it is a system call, which rr may make on a stack of its own. */
enum status stacks_capture(struct stacks *stacks, struct unwinder *unwinder, struct target *target,
                           const struct stop *stop, bool in_call, struct stack **stack);

/* How many inner frames of `a` lie below the last function that it shares with `b`. */
unsigned stack_divergence(const struct stack *a, const struct stack *b);

/* Whether both are in one function, called by the same way. */
static inline bool stack_same_callers(const struct stack *a, const struct stack *b) {
  return a->count == b->count && !stack_divergence(a, b);
}

#endif
