/* The JIT functions that one feed has announced, and when each was valid.
 *
 * Time is the feed's own: how many of its bytes had been written. The history can be turned to any
 * time, at a cost of the changes in between, and look-ups are then logarithmic. */
#ifndef JITSRC_SYMBOLS_FUNCTION_HISTORY_H
#define JITSRC_SYMBOLS_FUNCTION_HISTORY_H

#include "symbols/range_set.h"

/* It lives as long as its history. */
struct jit_function {
  uint64_t start, end;
  uint64_t code_index; /* A jitdump's number for it. */
  bool valid;          /* At the time that the history is turned to. */
  bool seen;           /* Scratch for whoever fills the history. */
  char name[];
};

typedef VECTOR(const struct jit_function *) function_list;

struct function_change {
  uint64_t time;
  struct jit_function *function;
  bool begins; /* Otherwise it ends. */
};

/* A zeroed one is empty. */
struct function_history {
  VECTOR(struct function_change) changes;
  size_t applied; /* How many of them have happened. */
  struct range_set valid;
  bool out_of_memory;
};

void function_history_deinit(struct function_history *history);

/* Applies the changes up to and including `time`, and undoes the later ones. */
void function_history_turn(struct function_history *history, uint64_t time);

/* The lowest valid function that overlaps [start, end), or NULL. */
struct jit_function *function_history_find(const struct function_history *history, uint64_t start,
                                           uint64_t end);

/* Appends every valid function that overlaps [start, end). False if memory runs out. */
bool function_history_find_all(const struct function_history *history, uint64_t start, uint64_t end,
                               function_list *found);

/* These two turn the history to its end first. `time` must not be before the last change. */

/* Ends every function that the new one overlaps, even in part: its code is no longer whole.
 * NULL if the range is empty or wraps, or memory ran out. */
struct jit_function *function_history_add(struct function_history *history, uint64_t time,
                                          uint64_t start, uint64_t size, const char *name,
                                          size_t length);
/* Ends every function that overlaps [start, end). */
void function_history_end(struct function_history *history, uint64_t time, uint64_t start,
                          uint64_t end);

#endif
