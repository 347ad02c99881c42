/* The journal's answers against those of a plain scan. */
#include "trace/journal.h"

#include "check.h"

enum { ENTRIES = 5000, ADDRESSES = 20000 };

static const struct journal_entry *scan(const struct journal *journal, size_t first, size_t count,
                                        uint64_t address) {
  for (; count > first; count--)
    if (span_holds(journal->entries.items[count - 1].span, address))
      return &journal->entries.items[count - 1];
  return NULL;
}

int main(void) {
  struct journal journal = {0};
  srandom(1);
  for (uint32_t i = 0; i < ENTRIES; i++) {
    struct span span = span_of(1 + random() % ADDRESSES, 1 + random() % (i % 100 ? 4 : 300));
    CHECK(journal_append(&journal, (struct journal_entry){span, random() % 2, .event = i / 2}));
  }
  CHECK_EQ(journal_count_before(&journal, 0), 0);
  CHECK_EQ(journal_count_before(&journal, 7), 14);
  for (int i = 0; i < 2000; i++) {
    size_t count = random() % (ENTRIES + 1), first = i % 2 ? 0 : random() % (count + 1);
    uint64_t address = random() % ADDRESSES;
    struct span around = EVERYWHERE;
    const struct journal_entry *found = journal_latest(&journal, first, count, address, &around);
    CHECK(found == scan(&journal, first, count, address) && span_holds(around, address));
    CHECK(found == scan(&journal, first, count, around.start));
    CHECK(found == scan(&journal, first, count, around.end - 1));
    CHECK(!around.start || found != scan(&journal, first, count, around.start - 1));
  }
  uint64_t next = 100;
  JOURNAL_FOR_EACH_RUN (run, &journal, span_of(100, 2000)) {
    CHECK_EQ(run.span.start, next);
    for (; next < run.span.end; next++) {
      const struct journal_entry *entry = scan(&journal, 0, ENTRIES, next);
      CHECK_EQ(run.data, entry ? entry->data : 0);
    }
    CHECK(journal_append(&journal, (struct journal_entry){EVERYWHERE, 9, .event = ENTRIES}));
  }
  CHECK_EQ(next, 2100);
  journal_deinit(&journal);
}
