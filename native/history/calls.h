/* Finds in a recording the call that made a frame: the latest one that has not returned. */
#ifndef JITSRC_HISTORY_CALLS_H
#define JITSRC_HISTORY_CALLS_H

#include "history/history.h"
#include "unwind/walk.h"

struct calls {
  struct history *history;
  enum status status; /* Of the first failure, which also cancels the walk. */
  bool asked;
};

/* Makes `walk` read the history's target, and ask it for each caller that no unwind data gives.
 * The target moves back as the walk goes on; the moment that it starts from is pinned. */
void calls_join_walk(struct calls *calls, struct history *history, struct walk *walk);

#endif
