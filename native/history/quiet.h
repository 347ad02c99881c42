/* Makes one replay of a long stretch serve a whole function. While a scan watches a few words,
 * checkpoints are left along the way. At the end they show which of the pages around those words
 * nothing has stored to, and since when (rr/forks.h). */
#ifndef JITSRC_HISTORY_QUIET_H
#define JITSRC_HISTORY_QUIET_H

#include "history/foothold.h"
#include "history/views.h"
#include "rr/forks.h"

struct quiet {
  struct history *history;
  fork_list forks;
  uint64_t from, to;  /* The events of the run. */
  uint64_t witnessed; /* That of its last checkpoint. */
  bool failed;
};

/* Finds an anchor from which to scan a leg up to a distant `cursor`, if running back would have to
 * replay as much. `before` is the moment of the question. */
enum status quiet_foothold(struct history *history, struct range range, const struct leg *leg,
                           const struct moment *cursor, const struct moment *before,
                           struct moment *foothold, bool *found);

/* Call these where the run starts, now and then on the way, and at or after its end. */
void quiet_begin(struct quiet *quiet, struct history *history, const struct moment *to);
enum status quiet_witness(struct quiet *quiet);
enum status quiet_remember(struct quiet *quiet, struct range range, const struct moment *to);
void quiet_deinit(struct quiet *quiet);

#endif
