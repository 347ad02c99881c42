/* The question of memtrace.h for a whole range of instructions at once. */
#ifndef JITSRC_BLAME_H
#define JITSRC_BLAME_H

#include "history/survey.h"
#include "memtrace.h"

/* Takes every trail to its outcome by memtrace's own steps, but answers their questions together.
 * After a failure, the trails that are left have that as their outcome. */
enum status blame(struct survey *survey, struct trail *trails, size_t count);

/* What the copy that last brought a byte to `address` wrote. Empty if no copy did. */
enum status blame_extent(struct survey *survey, uint64_t address, const struct moment *now,
                         struct bounds *bounds);

#endif
