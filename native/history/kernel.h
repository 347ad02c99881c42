/* Writes by system calls. */
#ifndef JITSRC_HISTORY_KERNEL_H
#define JITSRC_HISTORY_KERNEL_H

#include "history/views.h"

/* The write or remapping that began a leg, which lies before `before`. The history keeps it. */
enum status kernel_write(struct history *history, struct range range, const struct leg *leg,
                         const struct moment *before, struct write **write);

/* What the system call that a watchpoint has stopped before did to the range, where the index does
 * not say. The write is the caller's. It is NULL if the call left the range alone, and then the
 * target is where it was, without its traps. */
enum status kernel_examine(struct history *history, struct range range, struct write **write);

/* The same for the buffered call `name`, which rr reports some instructions after it has been made.
 * With no write, the target is left at the start of the event: rr cannot run back from the stop. */
enum status kernel_examine_hidden(struct history *history, struct range range, const char *name,
                                  struct write **write);

#endif
