/* Follows every way through a function on paper, the likeliest first, stepping over its calls:
 *
 *   while (paths_next(paths)) {      // paths->path stands before paths->instruction
 *     machine_apply(&paths->path.machine, &paths->instruction);
 *     if (wanted) paths_follow(paths);   // Otherwise this path ends.
 *   }
 */
#ifndef JITSRC_UNWIND_ANALYSIS_PATHS_H
#define JITSRC_UNWIND_ANALYSIS_PATHS_H

#include "unwind/analysis/machine.h"

struct path {
  uint64_t pc;
  unsigned cost;  /* Grows with each thing assumed: that a call returns, that a branch turns. */
  bool described; /* It has jumped into code that has unwind data. */
  bool trapped;   /* It has run on past a trap. */

  /* A call that never returns may be the last of its function, with another function next. */
  struct {
    bool any;      /* It has run on past a call or a trap, */
    uint64_t sp;   /* with this stack pointer, */
    bool adjacent; /* has met nothing but padding since, */
    bool padded;   /* has met some, */
    bool lowered;  /* or has since made room on the stack. */
  } resumed;

  struct machine machine;
  uint32_t next; /* Private: in a list of waiting paths. */
};

enum { PATHS_VISITS = 1 << 16, PATHS_MAX_STEPS = PATHS_VISITS / 3, PATHS_COSTS = 256 };

/* A zeroed one is ready for paths_begin, and can be used again and again. */
struct paths {
  struct path path;
  struct effects instruction;
  size_t steps;
  uint64_t goal;   /* An address that paths_next stops at even if it holds no instruction. */
  bool incomplete; /* Some path was given up for want of time, room or a decoder. */

  /* Private. */
  size_t limit;
  bool following, repeating;
  struct stores stores;
  VECTOR(struct path) waiting;
  uint32_t by_cost[PATHS_COSTS], unused; /* Lists in `waiting`, by index + 1. */
  uint32_t generation;
  struct visit {
    uint64_t key;
    uint32_t generation;
  } visits[PATHS_VISITS];
};

void paths_deinit(struct paths *paths);

/* Starts at `pc`, for at most `limit` instructions: with a frame's registers, or if they are NULL
 * as at a function's entry. */
void paths_begin(struct paths *paths, struct code *code, uint64_t pc,
                 const struct registers *registers, size_t limit);
/* Notes that the path stands just after a call. */
void paths_resume(struct paths *paths);

bool paths_next(struct paths *paths);
void paths_follow(struct paths *paths);

/* Where the instruction that was just applied leads, if that is known. */
bool paths_target(const struct paths *paths, uint64_t *target);

#endif
