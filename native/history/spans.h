/* What is remembered: for a run of cells and a stretch of time, every store. A span is tied to its
 * moments, so memory that is reused never gets a stale answer. */
#ifndef JITSRC_HISTORY_SPANS_H
#define JITSRC_HISTORY_SPANS_H

#include "history/write.h"
#include "vector.h"

struct cells {
  struct cell first;
  uint64_t size;
};

struct span {
  struct cells cells;
  struct moment from, to;        /* It has the stores at `from`, and not those at `to`. */
  VECTOR(struct write *) writes; /* Oldest first. Owned. */
  uint8_t *unsure;               /* NULL, or for each cell whether a store may be missing. Owned. */
  bool unaudited;                /* A store that changed nothing may be missing. */
  bool witnessed; /* Its run also tried to show that the pages around were quiet (quiet.h). */
  /* For each block of cells, the writes that touch it: members[starts[block]...]. */
  uint32_t *starts, *members;
};

struct spans {
  VECTOR(struct span) all;
  size_t write_count;
};

void span_deinit(struct span *span);
void spans_clear(struct spans *spans);
void spans_drop_unaudited(struct spans *spans);

/* Takes the span over, even if memory runs out. */
enum status spans_add(struct spans *spans, struct span *span);

/* The last store to any of `cells` before `cursor`, if that is known. If not, moves `cursor` back
 * as far as there is known to be none. */
struct write *spans_last_write(const struct spans *spans, struct cells cells,
                               struct moment *cursor);

#endif
