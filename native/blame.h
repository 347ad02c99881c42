/* The question of memtrace.h for a whole range of instructions at once. */
#ifndef JITSRC_BLAME_H
#define JITSRC_BLAME_H

#include "memtrace.h"

/* Gives every trail an outcome: the one that memtrace would, at far less cost. */
enum status blame(struct history *history, struct trail *trails, size_t count);

/* What the copy that last brought a byte to `address` wrote. Empty if no copy did. */
enum status blame_extent(struct history *history, uint64_t address, const struct moment *now,
                         struct bounds *bounds);

#endif
