/* An exact place in a recording. An event number is not one, and nor is a tick count. */
#ifndef JITSRC_HISTORY_MOMENT_H
#define JITSRC_HISTORY_MOMENT_H

#include "arch/insn.h"
#include "target.h"

/* An access shortly before a moment. A watchpoint reaches it at full speed, where a breakpoint on
 * the moment's own instruction would stop at every earlier visit. */
struct lead {
  uint64_t address; /* 0 if none is known. */
  uint64_t event, ticks;
};

/* It is just before the instruction at `pc`. */
struct moment {
  uint64_t event, ticks, pc;
  uint64_t digest;  /* Of the registers in `mask`. */
  uint64_t touched; /* A byte that the instruction stores, or else loads; 0 if not known. */
  struct lead lead;
  uint32_t mask;
  int32_t thread;
  /* Moments seen in one forward run are in the order of their steps. Run 0 is none. */
  uint32_t run, step;
  bool repeating; /* Inside a repeated string instruction, where no breakpoint stops. */
  bool at_end;    /* The recording's last stop, which can have no checkpoint. */
};

enum order { EARLIER = -1, SAME = 0, LATER = 1, UNORDERED = 2 };

/* `insn`, if given, is the instruction at the stop. Then the registers that it overwrites are left
 * out, so that the moment comes out the same from registers that insn_undo has worked back. */
struct moment moment_at(const struct arch *arch, const struct stop *stop, const struct insn *insn);

/* Later than all that happens during `event`. It orders other moments, and cannot be gone to. */
static inline struct moment moment_ending(uint64_t event) {
  return (struct moment){.event = event, .ticks = UINT64_MAX};
}

bool moment_is(const struct moment *moment, const struct stop *stop);

/* Where `a` is, seen from `b`. */
enum order moment_order(const struct moment *a, const struct moment *b);

static inline bool moment_earlier(const struct moment *a, const struct moment *b) {
  return moment_order(a, b) == EARLIER;
}

/* By the counters alone: UNORDERED within one tick. */
enum order stop_order(const struct stop *stop, const struct moment *moment);

#endif
