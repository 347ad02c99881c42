/* What the targets for perf maps and jitdumps share. */
#ifndef JITSRC_TESTS_FEED_TARGET_H
#define JITSRC_TESTS_FEED_TARGET_H

#include "../unit/check.h"
#include "symbols/function_table.h"

static inline void check_same(const struct function_table *a, const struct function_table *b) {
  function_list ours = {0}, theirs = {0};
  CHECK(function_table_search(a, "", false, &ours) && function_table_search(b, "", false, &theirs));
  CHECK_EQ(ours.count, theirs.count);
  for (size_t i = 0; i < ours.count; i++) {
    CHECK(ours.items[i]->start == theirs.items[i]->start);
    CHECK(strcmp(ours.items[i]->name, theirs.items[i]->name) == 0);
    CHECK(i == 0 || ours.items[i - 1]->end <= ours.items[i]->start);
    CHECK(function_table_at(a, ours.items[i]->end - 1) == ours.items[i]);
  }
  vector_deinit(&ours);
  vector_deinit(&theirs);
}

/* A stream read whole and turned back must agree with one read in pieces as far as that. */
static inline int fuzz_feed(const char *start, size_t start_size, const uint8_t *data,
                            size_t size) {
  struct function_table whole = {0}, pieces = {0};
  feed_write(whole.feeds, 0, start, start_size);
  feed_write(whole.feeds, start_size, (const char *)data, size);
  feed_write(pieces.feeds, 0, start, start_size);
  for (size_t at = 0, step; at < size; at += step) {
    step = 1 + data[at] % 61 + size / 16;
    if (step > size - at) step = size - at;
    struct feed scratch = {0};
    function_list coming = {0};
    size_t before = pieces.feeds[0].history.changes.count;
    bool known = feed_preview(pieces.feeds, start_size + at, (const char *)data + at, step,
                              &scratch, &coming);
    feed_write(pieces.feeds, start_size + at, (const char *)data + at, step);
    /* A preview must leave out no change. */
    CHECK(!known || coming.count >= pieces.feeds[0].history.changes.count - before);
    vector_deinit(&coming);
    feed_deinit(&scratch);
    function_history_turn(&whole.feeds[0].history, start_size + at + step);
    check_same(&whole, &pieces);
  }
  function_table_deinit(&whole);
  function_table_deinit(&pieces);
  return 0;
}

#endif
