/* The log of gdb's `record full` as a target. It moves through a copy, and leaves gdb where it is:
 * whoever wants gdb to look at a position must take it there. */
#ifndef JITSRC_RECORD_PLAYBACK_H
#define JITSRC_RECORD_PLAYBACK_H

#include "record/calls.h"
#include "target.h"

struct playback_description {
  struct memory memory; /* gdb's view, wherever gdb is. It must outlast the target. */
  struct final_state final;
  size_t position; /* gdb's. */
  int32_t thread;
};

/* Takes over a log as gdb_log_copy left it, with gdb's registers in `last`, even if it fails. NULL
 * if memory runs out. */
struct target *playback_create(struct log *log, const struct playback_description *description);

const struct log *playback_log(const struct target *target);
size_t playback_position(const struct target *target);
void playback_set_position(struct target *target, size_t position);

#endif
