/* Through which addresses, and when, a store can reach a range; and the watchpoints for that. */
#ifndef JITSRC_HISTORY_VIEWS_H
#define JITSRC_HISTORY_VIEWS_H

#include "history/history.h"

enum { MAX_VIEWS = 2 * STRETCH_MAX_VIEWS, MAX_COVER = 64 };

/* Where the range's first byte is, or would be, in each writable mapping. */
struct views {
  uint64_t addresses[MAX_VIEWS];
  unsigned count;
};

/* A part of the recording that can be searched with one set of watchpoints. */
struct leg {
  struct views views;   /* None if no store can reach the range. */
  uint64_t end;         /* The last event in which one can. */
  struct stretch first; /* Its oldest stretch: the leg starts after first.begin. */
  uint64_t changed;     /* The offset in the range of the byte that `first` is about. */
  int32_t foreign_pid;
  /* A buffered system call, which the index cannot place, that may have written it; or NULL. */
  const char *hidden_call;
  uint64_t hidden_event;
};

/* The latest leg that ends in or before `event`. */
void leg_before(struct history *history, struct range range, uint64_t event, struct leg *leg);

/* Every view from after event `begin` up to `*end`, which is lowered to the last event that has
 * one. False if they are too many. */
bool views_between(struct history *history, struct range range, uint64_t begin, uint64_t *end,
                   struct views *views);

/* If the store at a stop, before `insn`, reaches the range: all that it writes. */
bool views_store(struct history *history, const struct views *views, struct range range,
                 const struct stop *stop, uint64_t address, uint64_t size, struct range *written);

/* Watchpoints on `size` bytes in each view, with the least to spare that `limit` of them allow. If
 * that is too few, gives as few as can be. */
unsigned views_cover(const struct history *history, const struct views *views, uint64_t size,
                     unsigned limit, struct trap traps[MAX_COVER]);

/* Adds them all, or none. A refusal lowers timeline.watch_limit. */
enum status views_watch(struct history *history, const struct trap *traps, unsigned count,
                        bool passes_loads, unsigned others);

#endif
