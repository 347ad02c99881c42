/* Decides what a store over an instruction's first byte was. docs/how-it-works.md has the rules. */
#ifndef JITSRC_COPY_VERDICT_H
#define JITSRC_COPY_VERDICT_H

#include "memtrace.h"

enum verdict {
  VERDICT_EMITTED,
  VERDICT_COPIED,
  VERDICT_KEPT,      /* It left the operation there: a patch, or a neighbour's. */
  VERDICT_DISGUISED, /* A run came out as it went in, by way of arithmetic. */
  VERDICT_UNKNOWN,
};

/* Fills in the hop's origin and source. The trail's hops from `stage_start` on are the later
 * stores of this stage. */
enum status judge_write(struct history *history, const struct trail *trail, size_t stage_start,
                        struct hop *hop, enum verdict *verdict);

#endif
