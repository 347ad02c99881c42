/* Finds every store to a few words between two moments, by one forward run. */
#ifndef JITSRC_HISTORY_SCAN_H
#define JITSRC_HISTORY_SCAN_H

#include "history/views.h"

/* Whole words round `range`, as many as can be watched at once. Moves `views` to match. */
struct range scan_widen(const struct history *history, struct range range, struct views *views);

/* Remembers a span of `range` that ends at `to`, and starts at `from` or after event `floor`. If
 * `to` is only the end of an event, `later` is a moment after it. Clears `done` if the run cannot
 * be made, or would stop too often. */
enum status history_scan(struct history *history, struct range range, const struct views *views,
                         uint64_t floor, const struct moment *from, const struct moment *to,
                         const struct moment *later, bool *done);

#endif
