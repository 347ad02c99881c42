#include "history/spans.h"

enum { BLOCK = 16 };

void span_deinit(struct span *span) {
  for (size_t i = 0; i < span->writes.count; i++) write_destroy(span->writes.items[i]);
  vector_deinit(&span->writes);
  free(span->unsure);
  free(span->starts);
  free(span->members);
  span->unsure = NULL;
  span->starts = span->members = NULL;
}

void spans_clear(struct spans *spans) {
  for (size_t i = 0; i < spans->all.count; i++) span_deinit(&spans->all.items[i]);
  vector_deinit(&spans->all);
  spans->write_count = 0;
}

void spans_drop_unaudited(struct spans *spans) {
  size_t kept = 0;
  for (size_t i = 0; i < spans->all.count; i++) {
    struct span *span = &spans->all.items[i];
    if (span->unaudited) {
      spans->write_count -= span->writes.count;
      span_deinit(span);
    } else {
      spans->all.items[kept++] = *span;
    }
  }
  spans->all.count = kept;
}

/* The block of the cell at `offset`, or of the span's nearest one. */
static size_t block_of(const struct span *span, uint64_t offset) {
  uint64_t at = offset < span->cells.first.offset ? 0 : offset - span->cells.first.offset;
  return (at < span->cells.size ? at : span->cells.size - 1) / BLOCK;
}

static bool build_blocks(struct span *span) {
  size_t blocks = (span->cells.size + BLOCK - 1) / BLOCK;
  span->starts = calloc(blocks + 2, sizeof *span->starts);
  if (!span->starts) return false;
  /* Counted one place up, and then filled, which moves each start into its own place. */
  for (int filling = 0; filling < 2; filling++) {
    for (size_t i = 0; i < span->writes.count; i++) {
      const struct write *write = span->writes.items[i];
      size_t last = block_of(span, write->offset + write->size - 1);
      for (size_t block = block_of(span, write->offset); block <= last; block++)
        if (filling)
          span->members[span->starts[block + 1]++] = i;
        else
          span->starts[block + 2]++;
    }
    if (filling) break;
    for (size_t block = 1; block < blocks + 2; block++)
      span->starts[block] += span->starts[block - 1];
    span->members = calloc(span->starts[blocks + 1] + 1, sizeof *span->members);
    if (!span->members) return false;
  }
  return true;
}

enum status spans_add(struct spans *spans, struct span *span) {
  if (!build_blocks(span) || !vector_push(&spans->all, *span)) {
    span_deinit(span);
    return STATUS_NO_MEMORY;
  }
  spans->write_count += span->writes.count;
  return STATUS_OK;
}

static bool holds(const struct span *span, struct cells cells) {
  uint64_t at = cells.first.offset - span->cells.first.offset;
  return span->cells.first.object == cells.first.object && at < span->cells.size &&
         cells.size <= span->cells.size - at &&
         !(span->unsure && memchr(span->unsure + at, true, cells.size));
}

enum answer { DO_NOT_KNOW, NO_STORE, A_STORE };

static enum answer search(const struct span *span, struct cells cells, struct moment cursor,
                          struct write **found) {
  if (moment_order(&cursor, &span->to) == LATER || moment_earlier(&cursor, &span->from))
    return DO_NOT_KNOW;
  const uint32_t *begin = span->members + span->starts[block_of(span, cells.first.offset)];
  const uint32_t *end =
      span->members + span->starts[block_of(span, cells.first.offset + cells.size - 1) + 1];

  /* A moment that the span's own run saw too can be ordered against all the rest. */
  if (moment_order(&cursor, &span->to) == SAME) cursor = span->to;
  for (const uint32_t *member = begin; member < end && cursor.run != span->to.run; member++)
    if (moment_order(&cursor, &span->writes.items[*member]->at) == SAME)
      cursor = span->writes.items[*member]->at;
  if (moment_order(&cursor, &span->to) == UNORDERED || !moment_earlier(&span->from, &cursor))
    return DO_NOT_KNOW;

  const uint32_t *last = NULL;
  for (const uint32_t *member = begin; member < end; member++) {
    const struct write *write = span->writes.items[*member];
    if (!write_overlaps(write, cells.first.offset, cells.size)) continue;
    enum order order = moment_order(&write->at, &cursor);
    if (order == UNORDERED) return DO_NOT_KNOW;
    if (order == EARLIER && (!last || *member > *last)) last = member;
  }
  if (last) *found = span->writes.items[*last];
  return last ? A_STORE : NO_STORE;
}

struct write *spans_last_write(const struct spans *spans, struct cells cells,
                               struct moment *cursor) {
  /* Two spans of no length can lead to each other. */
  for (size_t i = spans->all.count, turns = i; i--;) {
    const struct span *span = &spans->all.items[i];
    struct write *found = NULL;
    enum answer answer = holds(span, cells) ? search(span, cells, *cursor, &found) : DO_NOT_KNOW;
    if (answer == A_STORE) return found;
    if (answer == NO_STORE) {
      if (!turns--) break;
      *cursor = span->from;
      i = spans->all.count;
    }
  }
  return NULL;
}
