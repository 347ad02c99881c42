/* A stream of announcements, read a piece at a time as the engine writes it. */
#ifndef JITSRC_SYMBOLS_FEED_H
#define JITSRC_SYMBOLS_FEED_H

#include "symbols/function_history.h"

/* Longer lines are passed over, and so are names that end later than this in their record. */
enum { FEED_MAX_HEAD = 1 << 20 };

enum feed_format { FEED_UNKNOWN, FEED_PERF_MAP, FEED_JITDUMP, FEED_BIG_ENDIAN_JITDUMP };

/* A zeroed one is empty. */
struct feed {
  struct function_history history;
  enum feed_format format;
  uint64_t size;           /* Bytes taken so far. */
  uint64_t entry;          /* Where the line or record now being read began. */
  VECTOR(char) head;       /* Its first FEED_MAX_HEAD bytes. */
  size_t rejected;         /* Entries that made no sense. */
  uint64_t first_rejected; /* The number of the first of them, from 1. */
  uint64_t entries;
  bool lost; /* A jitdump record's size was impossible, so the next cannot be found. */
};

void feed_deinit(struct feed *feed);

/* Takes the bytes that lie at `offset` in the stream, less those that it has had already. Bytes
 * after a gap are ignored. An entry counts once its last byte is in, and that is its time. */
void feed_write(struct feed *feed, uint64_t offset, const char *bytes, size_t size);

/* How many of the next bytes are known to announce nothing: the rest of a line table, say. */
uint64_t feed_idle_bytes(const struct feed *feed);

/* Appends the functions that writing these bytes would begin or end, and leaves the feed as it is.
 * New ones belong to `scratch`, a zeroed feed that takes the bytes if `feed` has not had them. The
 * caller deinits it. False if it cannot tell. */
bool feed_preview(const struct feed *feed, uint64_t offset, const char *bytes, size_t size,
                  struct feed *scratch, function_list *found);

#endif
