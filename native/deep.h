/* Goes on past an emitter, to the code that computed the value that it stored. */
#ifndef JITSRC_DEEP_H
#define JITSRC_DEEP_H

#include "memtrace.h"

/* Adds value hops to a trail that has ended at its emitter. The outcome stays, unless the search
 * is interrupted; the reason says if the value could be followed no further. */
enum status deep_follow(struct history *history, struct trail *trail);

#endif
