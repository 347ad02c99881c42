/* Adds to a log the writes to general registers that gdb left out of it.
 *
 * Every gdb up to 18 notes the wrong register for an x86-64 `mov` into r8 to r15, and gdb 13 none
 * for a system call's result. The value that such a write destroyed is worked out afresh from the
 * instruction that had made it. */
#ifndef JITSRC_RECORD_REPAIR_H
#define JITSRC_RECORD_REPAIR_H

#include "record/steps.h"

/* The log's registers are settled, and its memory is not: gdb is at `position`, and shows
 * `present`. False if memory runs out. */
bool repair_log(struct log *log, struct step_decoder *decoder, struct memory present,
                size_t position);

#endif
