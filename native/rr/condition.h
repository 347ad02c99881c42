/* Trap filters as agent expressions, which rr evaluates without a round trip. */
#ifndef JITSRC_RR_CONDITION_H
#define JITSRC_RR_CONDITION_H

#include "rr/link.h"
#include "rr/replay.h"

/* Appends the condition, if any, to the Z packet that is being built. */
void condition_append(struct link *link, const struct arch *arch,
                      const struct replay_description *description,
                      const struct trap_filter *filter);

#endif
