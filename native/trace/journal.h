/* What was done to ranges of addresses, in order of time: "which entry last covered this address
 * before that event?" in logarithmic time and linear space. A zeroed journal is empty. */
#ifndef JITSRC_TRACE_JOURNAL_H
#define JITSRC_TRACE_JOURNAL_H

#include <stdint.h>

#include "vector.h"

struct span {
  uint64_t start, end; /* The end is exclusive. */
};

#define EVERYWHERE ((struct span){0, UINT64_MAX})

static inline struct span span_of(uint64_t start, uint64_t size) {
  return (struct span){start, size > UINT64_MAX - start ? UINT64_MAX : start + size};
}
static inline uint64_t span_size(struct span span) { return span.end - span.start; }
static inline struct span span_shifted(struct span span, uint64_t delta) {
  return span_of(span.start + delta, span_size(span));
}
static inline bool span_holds(struct span span, uint64_t address) {
  return span.start <= address && address < span.end;
}
/* Its start is not below its end if they do not meet. */
static inline struct span span_overlap(struct span a, struct span b) {
  return (struct span){a.start > b.start ? a.start : b.start, a.end < b.end ? a.end : b.end};
}

/* `kind` and `data` mean what the journal's owner likes; both are 0 where no entry covers. */
struct journal_entry {
  struct span span;
  uint64_t data;
  uint32_t event;
  uint16_t kind;
  bool early; /* It stands for something done during the next event. */
};

/* For each block of 16, 256, ... entries, the union of their spans, sorted. */
struct journal_level {
  VECTOR(struct span) spans;
  VECTOR(size_t) block_ends;
};

struct journal {
  VECTOR(struct journal_entry) entries;
  VECTOR(struct journal_level) levels;
};

void journal_deinit(struct journal *journal);

/* Events must not decrease. False, with nothing added, if memory runs out. */
bool journal_append(struct journal *journal, struct journal_entry entry);

/* How many entries are of events before `event`. */
size_t journal_count_before(const struct journal *journal, uint64_t event);

/* The last of entries `first` to `count - 1` that covers `address`, or NULL. Narrows `around` to
 * addresses for which the answer is the same. The pointer lasts until the next append. */
const struct journal_entry *journal_latest(const struct journal *journal, size_t first,
                                           size_t count, uint64_t address, struct span *around);

/* The state that the first `count` entries leave at the start of `span`, with as much of `span` as
 * has the same `kind` and `data`. */
struct journal_entry journal_run(const struct journal *journal, size_t count, struct span span);

/* Visits the runs of `within` as they were when the loop began, so its body may append. */
#define JOURNAL_FOR_EACH_RUN(run, journal, within)                                                 \
  for (struct journal_entry run = {.span.end = (within).start},                                    \
                            run##_all = {(within), .data = (journal)->entries.count};              \
       (run).span.end < run##_all.span.end &&                                                      \
       ((run) = journal_run((journal), run##_all.data,                                             \
                            (struct span){(run).span.end, run##_all.span.end}),                    \
       true);)

#endif
