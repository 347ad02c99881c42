/* The three ways to find a caller from code, which fallbacks.c weighs against each other. */
#ifndef JITSRC_UNWIND_ANALYSIS_FINDINGS_H
#define JITSRC_UNWIND_ANALYSIS_FINDINGS_H

#include "unwind/analysis/paths.h"

/* How far above the stack pointer a frame's own data can lie. */
enum { LARGEST_FRAME = 1 << 26 };

struct finding {
  struct registers caller; /* Its sp is the one that it made the call with. */
  uint64_t returned_sp;    /* The one that it gets back, less any arguments that were removed. */
  uint64_t witness;        /* The instruction that shows it: a return, or a function's first. */
  unsigned cost;
  bool unfinished; /* The caller gets back a part of the stack that has yet to be written. */
  bool doubtful;   /* The evidence is indirect: any other that there is counts for more. */
};

/* exits.c: runs the frame forwards to where it returns. With `through`, which is its caller, it
 * runs on to where that returns. */
enum { MAX_EXITS = 4 };
size_t find_exits(struct paths *paths, struct code *code, const struct unwind_frame *frame,
                  const struct registers *through, struct finding exits[MAX_EXITS]);

/* entries.c: runs a function from its first instruction to the frame's pc. */
enum relation {
  RELATION_CONFIRMED, /* The call before the return address leads here, at this very depth. */
  RELATION_POSSIBLE,
  RELATION_REFUTED, /* There is no call, or it cannot lead here. */
};

/* Whether `caller`, by its pc and sp, is the frame's. If confirmed, `preserved` gains each register
 * whose value at the call is known. */
enum relation relate_caller(struct paths *paths, struct code *code, const struct registers *frame,
                            const struct registers *caller, struct registers *preserved);

struct prologue_search {
  bool found;
  struct finding finding;
  bool keeps_frame_pointers; /* Some nearby function sets one up. */
};

/* Looks below the pc for the prologue that leads to it. */
struct prologue_search find_prologue(struct paths *paths, struct code *code,
                                     const struct registers *frame);

/* scan.c */
/* Whether unwind data, for as far as it goes, leads from `caller` through real calls. */
bool stack_holds_up(struct code *code, const struct registers *caller);

/* The next word from `*from` to `to` that could be the frame's return address. Moves `*from` past
 * it. On AArch64, the link register comes first if `*from` is 0. */
bool scan_stack(struct paths *paths, struct code *code, const struct registers *frame,
                uint64_t *from, uint64_t to, struct finding *finding, enum relation *relation);

#endif
