/* Finds or makes an anchor shortly before a moment, from which to run forward to it.
 *
 * rr prints a banner at every jump, and repeats the program's output whenever it runs forward over
 * it. So a foothold is had by a jump only where that saves much, and has no output after it. */
#ifndef JITSRC_HISTORY_FOOTHOLD_H
#define JITSRC_HISTORY_FOOTHOLD_H

#include "history/timeline.h"

/* What one search allows. */
struct reach {
  uint64_t floor;      /* Nothing up to the end of this event matters. */
  uint64_t limit;      /* No new foothold is made for a moment before this event. */
  struct moment later; /* One that can be gone to, no earlier than any asked about. */
  bool may_jump;       /* Each of these is used up. */
  bool may_run_back;
};

struct reach reach_from(struct timeline *timeline, const struct moment *cursor, uint64_t floor,
                        const struct moment *later, bool may_jump);

enum status foothold_for(struct timeline *timeline, const struct moment *cursor,
                         struct reach *reach, struct moment *foothold, bool *found);

/* The latest anchor that would do as it is, or NULL. */
const struct moment *foothold_near(struct timeline *timeline, const struct moment *cursor);

/* A trap that stops just after `event`, among other places. False if there is none. */
bool trap_after_event(struct timeline *timeline, uint64_t event, struct trap *trap);
/* The same for the first event from there on, below `limit`, that has one. */
bool trap_soon_after(struct timeline *timeline, uint64_t event, uint64_t limit, struct trap *trap);

#endif
