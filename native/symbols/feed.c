#include "symbols/feed.h"

#include "symbols/jitdump.h"
#include "symbols/perf_map.h"

void feed_deinit(struct feed *feed) {
  function_history_deinit(&feed->history);
  vector_deinit(&feed->head);
  *feed = (struct feed){0};
}

static void take(struct feed *feed, const char *bytes, size_t size) {
  feed->size += size;
  size_t room = FEED_MAX_HEAD - feed->head.count, kept = size < room ? size : room;
  if (!vector_reserve(&feed->head, feed->head.count + kept + 1)) {
    feed->history.out_of_memory = feed->lost = true;
    return;
  }
  memcpy(feed->head.items + feed->head.count, bytes, kept);
  feed->head.count += kept;
}

static void finish_entry(struct feed *feed, bool understood) {
  feed->entries++;
  if (!understood && feed->rejected++ == 0) feed->first_rejected = feed->entries;
  feed->entry = feed->size;
  feed->head.count = 0;
}

/* Each of these takes at least one byte, and at most up to the end of the entry. */

static void take_line(struct feed *feed, const char *bytes, size_t size) {
  const char *newline = memchr(bytes, '\n', size);
  take(feed, bytes, newline ? (size_t)(newline - bytes) + 1 : size);
  if (!newline || feed->lost) return;
  bool whole = feed->size - feed->entry == feed->head.count;
  finish_entry(feed, whole && perf_map_read_line(&feed->history, feed->size, feed->head.items,
                                                 feed->head.count));
}

static void take_record(struct feed *feed, const char *bytes, size_t size) {
  struct jitdump_record record = {feed->head.items, feed->head.count,
                                  .big_endian = feed->format == FEED_BIG_ENDIAN_JITDUMP,
                                  .is_file_header = feed->entry == 0};
  uint64_t missing = feed->entry + jitdump_record_size(&record) - feed->size;
  take(feed, bytes, missing < size ? missing : size);
  if (feed->lost) return;
  record.bytes = feed->head.items;
  record.size = feed->head.count;
  uint32_t total = jitdump_record_size(&record);
  if (total == 0) {
    feed->lost = true;
    finish_entry(feed, false);
  } else if (feed->size - feed->entry == total) {
    finish_entry(feed, jitdump_read_record(&feed->history, feed->size, &record));
  }
}

void feed_write(struct feed *feed, uint64_t offset, const char *bytes, size_t size) {
  while (offset <= feed->size && feed->size - offset < size && !feed->lost) {
    const char *rest = bytes + (feed->size - offset);
    size_t left = size - (feed->size - offset);
    /* A jitdump's magic number is "DTiJ" or "JiTD". A perf map may begin with the digit D, but T
     * cannot follow it, so two bytes decide. */
    if (feed->format == FEED_UNKNOWN && feed->size > 0) {
      bool open = feed->size == 1 && feed->head.count == 1;
      const char *first = feed->head.items;
      feed->format = open && *first == 'D' && *rest == 'T'   ? FEED_JITDUMP
                     : open && *first == 'J' && *rest == 'i' ? FEED_BIG_ENDIAN_JITDUMP
                                                             : FEED_PERF_MAP;
    }
    switch (feed->format) {
    case FEED_UNKNOWN: take_line(feed, rest, 1); break;
    case FEED_PERF_MAP: take_line(feed, rest, left); break;
    default: take_record(feed, rest, left);
    }
  }
}
