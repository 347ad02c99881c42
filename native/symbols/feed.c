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

static struct jitdump_record record_so_far(const struct feed *feed) {
  return (struct jitdump_record){feed->head.items, feed->head.count,
                                 .big_endian = feed->format == FEED_BIG_ENDIAN_JITDUMP,
                                 .is_file_header = feed->entry == 0};
}

static void take_record(struct feed *feed, const char *bytes, size_t size) {
  struct jitdump_record record = record_so_far(feed);
  uint64_t missing = feed->entry + jitdump_record_size(&record) - feed->size;
  take(feed, bytes, missing < size ? missing : size);
  if (feed->lost) return;
  record = record_so_far(feed);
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

uint64_t feed_idle_bytes(const struct feed *feed) {
  struct jitdump_record record = record_so_far(feed);
  if (feed->format < FEED_JITDUMP || feed->lost || !jitdump_record_is_idle(&record)) return 0;
  return feed->entry + jitdump_record_size(&record) - feed->size;
}

/* In a replay, the feed may have had them already. */
static bool changes_between(const struct function_history *history, uint64_t after, uint64_t until,
                            function_list *found) {
  size_t i;
  vector_partition(i, &history->changes, change, change->time <= after);
  for (; i < history->changes.count && history->changes.items[i].time <= until; i++)
    if (!vector_push(found, history->changes.items[i].function)) return false;
  return true;
}

bool feed_preview(const struct feed *feed, uint64_t offset, const char *bytes, size_t size,
                  struct feed *scratch, function_list *found) {
  if (offset + size <= feed->size)
    return changes_between(&feed->history, offset, offset + size, found);
  if (offset != feed->size) return false;
  *scratch = (struct feed){.format = feed->format, .entry = feed->entry, .lost = feed->lost};
  if (feed->head.count) take(scratch, feed->head.items, feed->head.count);
  scratch->size = feed->size;
  feed_write(scratch, offset, bytes, size);
  /* A move is rejected too, since `scratch` lacks the function. */
  if (scratch->rejected || scratch->history.out_of_memory) return false;
  for (size_t i = 0; i < scratch->history.changes.count; i++) {
    const struct jit_function *function = scratch->history.changes.items[i].function;
    if (!vector_push(found, function) ||
        !function_history_find_all(&feed->history, function->start, function->end, found))
      return false;
  }
  return true;
}
