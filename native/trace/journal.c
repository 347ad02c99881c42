#include "trace/journal.h"

enum { FANOUT_BITS = 4, FANOUT = 1 << FANOUT_BITS };

typedef struct {
  const struct span *items;
  size_t count;
} spans_t;

void journal_deinit(struct journal *journal) {
  for (size_t i = 0; i < journal->levels.count; i++) {
    vector_deinit(&journal->levels.items[i].spans);
    vector_deinit(&journal->levels.items[i].block_ends);
  }
  vector_deinit(&journal->levels);
  vector_deinit(&journal->entries);
}

/* The spans of the `blocks` blocks of `level` that end with block `end - 1`. */
static spans_t spans_of(const struct journal_level *level, size_t end, size_t blocks) {
  size_t first = end > blocks ? level->block_ends.items[end - blocks - 1] : 0;
  return (spans_t){level->spans.items + first, level->block_ends.items[end - 1] - first};
}

static int by_start(const void *a, const void *b) {
  uint64_t left = ((const struct span *)a)->start, right = ((const struct span *)b)->start;
  return (left > right) - (left < right);
}

/* Sums up the block of level `height` that the last entry has completed. */
static bool summarise(struct journal *journal, size_t height) {
  if (height == journal->levels.count && !vector_push(&journal->levels, (struct journal_level){0}))
    return false;
  struct journal_level *level = &journal->levels.items[height];
  spans_t parts = {NULL, FANOUT};
  if (height) parts = spans_of(level - 1, level[-1].block_ends.count, FANOUT);
  if (!vector_reserve(&level->spans, level->spans.count + parts.count)) return false;
  struct span *spans = level->spans.items + level->spans.count;
  for (size_t i = 0; i < parts.count; i++)
    spans[i] =
        height ? parts.items[i] : journal->entries.items[journal->entries.count - 1 - i].span;
  qsort(spans, parts.count, sizeof *spans, by_start);
  size_t last = 0;
  for (size_t i = 1; i < parts.count; i++) {
    if (spans[i].start > spans[last].end)
      spans[++last] = spans[i];
    else if (spans[i].end > spans[last].end)
      spans[last].end = spans[i].end;
  }
  if (!vector_push(&level->block_ends, level->spans.count + last + 1)) return false;
  level->spans.count += last + 1;
  return true;
}

/* How many levels have a block that ends after exactly `count` entries. */
static size_t levels_ending_at(size_t count) { return __builtin_ctzll(count) / FANOUT_BITS; }

bool journal_append(struct journal *journal, struct journal_entry entry) {
  if (entry.span.start >= entry.span.end) return true;
  if (!vector_push(&journal->entries, entry)) return false;
  for (size_t height = 0; height < levels_ending_at(journal->entries.count); height++) {
    if (summarise(journal, height)) continue;
    while (height--) {
      struct journal_level *level = &journal->levels.items[height];
      level->spans.count -= spans_of(level, level->block_ends.count--, 1).count;
    }
    journal->entries.count--;
    return false;
  }
  return true;
}

size_t journal_count_before(const struct journal *journal, uint64_t event) {
  size_t count;
  vector_partition(count, &journal->entries, entry, entry->event < event);
  return count;
}

/* Whether sorted `spans` hold the address. If not, narrows `around` to the gap that does. */
static bool covers(spans_t spans, uint64_t address, struct span *around) {
  size_t next;
  vector_partition(next, &spans, span, span->end <= address);
  if (next < spans.count && spans.items[next].start <= address) return true;
  struct span gap = {next ? spans.items[next - 1].end : 0,
                     next < spans.count ? spans.items[next].start : UINT64_MAX};
  *around = span_overlap(*around, gap);
  return false;
}

const struct journal_entry *journal_latest(const struct journal *journal, size_t first,
                                           size_t count, uint64_t address, struct span *around) {
  size_t ceiling = journal->levels.count;
  while (count > first) {
    size_t height = levels_ending_at(count);
    if (height > ceiling) height = ceiling;
    while (((size_t)1 << height * FANOUT_BITS) > count - first) height--;
    size_t shift = height * FANOUT_BITS;
    const struct journal_entry *entry = &journal->entries.items[count - 1];
    spans_t spans = height ? spans_of(&journal->levels.items[height - 1], count >> shift, 1)
                           : (spans_t){&entry->span, 1};
    if (!covers(spans, address, around)) {
      count -= (size_t)1 << shift;
    } else if (height) {
      ceiling = height - 1;
    } else {
      *around = span_overlap(*around, entry->span);
      return entry;
    }
  }
  return NULL;
}

struct journal_entry journal_run(const struct journal *journal, size_t count, struct span span) {
  struct journal_entry run = {.span = {span.start, span.start}};
  while (run.span.end < span.end) {
    struct span around = span;
    const struct journal_entry *entry = journal_latest(journal, 0, count, run.span.end, &around);
    uint64_t data = entry ? entry->data : 0;
    uint16_t kind = entry ? entry->kind : 0;
    if (span_size(run.span) && (data != run.data || kind != run.kind)) break;
    run = (struct journal_entry){{span.start, around.end}, data, .kind = kind};
  }
  return run;
}
