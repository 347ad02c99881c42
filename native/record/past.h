/* Memory at any position of a log, worked out from memory at its end and from what is known of the
 * stores between. Unlike gdb's own rewinding, it holds across munmap, mremap and second views. */
#ifndef JITSRC_RECORD_PAST_H
#define JITSRC_RECORD_PAST_H

#include "record/log.h"
#include "trace/model.h"

enum { PAST_CACHE_SIZE = 256 };

/* What is known about some bytes at a position. */
enum evidence {
  EVIDENCE_HINT = 1,   /* They seem to have these values. */
  EVIDENCE_PROOF = 2,  /* They have. */
  EVIDENCE_CHANGE = 4, /* The step there writes them. */
};

/* Zero it and set `present`. `model` is set once the log's system calls are in it. */
struct past {
  struct memory present; /* gdb's view. It is asked only about pages that no step wrote. */
  const struct model *model;
  void *pages; /* A tsearch() tree. */
  struct cached_page {
    uint64_t address;
    size_t layout; /* How many changes to the mappings came before. */
    struct page *page;
  } cache[PAST_CACHE_SIZE];
  bool full; /* Memory ran out. */
};

void past_deinit(struct past *past);

/* Exchanges `bytes` with what is taken to be there at the end. NULL only fetches that from gdb. */
void past_swap(struct past *past, size_t position, uint64_t address, uint8_t *bytes, size_t size);

/* As log_settle_registers, for memory. Until this, gdb must stay at `position`. */
void past_settle(struct past *past, struct log *log, size_t position);

/* Positions must not increase from one call to the next. `bytes` is NULL for a bare change. */
void past_note(struct past *past, size_t position, uint64_t address, const uint8_t *bytes,
               size_t size, unsigned evidence);

/* Whether a byte's value may be unknown, for all that is noted about later positions. */
bool past_is_doubtful(struct past *past, size_t position, uint64_t address);

/* False if it was not mapped. Bytes that cannot be known are zero; `known`, if given, is the number
 * before the first such. */
bool past_read(struct past *past, size_t position, uint64_t address, uint8_t *bytes, size_t size,
               size_t *known);

#endif
