/* Sorts the stores to an instruction's later bytes. A trail takes each for a patch when it meets
 * it; only further back does it show which belonged to a copy or to the emitter. */
#ifndef JITSRC_PATCHES_H
#define JITSRC_PATCHES_H

#include "memtrace.h"

/* Drops those of the stage, from hop `stage_start` on, that are more of the same copy. */
enum status patches_drop_copy(struct history *history, struct trail *trail, size_t stage_start,
                              const struct hop *copy);

/* Drops those by which the emitter finished the instruction, even if its buffer moved meanwhile. */
enum status patches_drop_emission(struct history *history, struct trail *trail, size_t stage_start,
                                  const struct hop *emitter);

/* Drops those that only spilled over from a neighbour, joins those that make one patch, and works
 * out which bytes each changed. */
void patches_finish(struct trail *trail);

#endif
