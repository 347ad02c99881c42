#include "check.h"
#include "symbols/function_table.h"

static void put(struct feed *feed, const char *text) {
  feed_write(feed, feed->size, text, strlen(text));
}

static bool is_named(const struct function_table *table, uint64_t address, const char *name) {
  const struct jit_function *function = function_table_at(table, address);
  return name ? function && strcmp(function->name, name) == 0 : !function;
}

static void test_perf_map_spellings(void) {
  struct function_table table = {0};
  put(table.feeds, "\xef\xbb\xbf"
                   "D000 10 JS:*add one /tmp/a b.js:1:15\r\n"
                   "\n  \r\n"
                   "0x2A00\t0X1f\t List`1[größe]::Add(!0) \n"
                   "not a line\n3000 10\nffffffffffffffff 10 wraps\n10000000000004000 10 too long\n"
                   "2a08 0 a label\n6000 1 one\r6001 1 two\n"
                   "5000 10 half writ");
  CHECK(is_named(&table, 0xd00f, "JS:*add one /tmp/a b.js:1:15"));
  CHECK(is_named(&table, 0xd010, NULL));
  CHECK(is_named(&table, 0x6000, "one") && is_named(&table, 0x6001, "two"));
  CHECK(is_named(&table, 0x2a1e, "List`1[größe]::Add(!0)"));
  CHECK(is_named(&table, 0x4000, NULL) && is_named(&table, 0x5000, NULL));
  CHECK_EQ(table.feeds[0].rejected, 4);
  CHECK_EQ(table.feeds[0].first_rejected, 5);
  put(table.feeds, "ten\n");
  CHECK(is_named(&table, 0x5000, "half written"));
  function_table_deinit(&table);
}

static void test_a_line_past_the_limit_costs_only_itself(void) {
  struct function_table table = {0};
  put(table.feeds, "1000 10 ");
  for (int i = 0; i < FEED_MAX_HEAD / 4; i++) put(table.feeds, "long name");
  put(table.feeds, "\n2000 10 next\n");
  CHECK(is_named(&table, 0x1000, NULL) && is_named(&table, 0x2000, "next"));
  CHECK(table.feeds[0].head.capacity <= 2 * FEED_MAX_HEAD + 2);
  function_table_deinit(&table);
}

struct dump {
  char bytes[512];
  size_t size;
  bool big_endian;
};

static void number(struct dump *dump, uint64_t value, int size) {
  for (int i = 0; i < size; i++)
    dump->bytes[dump->size++] = (char)(value >> 8 * (dump->big_endian ? size - 1 - i : i));
}

/* Gives where it ends. Whatever follows the name stays zero. */
static size_t record(struct dump *dump, uint32_t id, uint32_t size, const uint64_t *fields,
                     size_t count, const char *name) {
  size_t end = dump->size + size;
  number(dump, id, 4);
  number(dump, size, 4);
  dump->size += 16;
  for (size_t i = 0; i < count; i++) number(dump, fields[i], 8);
  memcpy(dump->bytes + dump->size, name, strlen(name) + 1);
  return dump->size = end;
}

static struct dump new_dump(bool big_endian) {
  struct dump dump = {.big_endian = big_endian};
  number(&dump, 0x4A695444, 4);
  number(&dump, 1, 4);
  number(&dump, 40, 4);
  dump.size = 40;
  return dump;
}

static void test_a_move_takes_no_other_functions_name(void) {
  struct dump dump = new_dump(false);
  record(&dump, 0, 64, (uint64_t[]){0, 0x1000, 16, 1}, 4, "a");
  record(&dump, 1, 64, (uint64_t[]){0, 0x1000, 0x2000, 16, 1}, 5, "");
  record(&dump, 1, 64, (uint64_t[]){0, 0x2000, 0x3000, 16, 1}, 5, "");
  record(&dump, 0, 64, (uint64_t[]){0, 0x3000, 16, 2}, 4, "b");
  record(&dump, 1, 64, (uint64_t[]){0, 0x3000, 0x4000, 16, 1}, 5, "");
  struct function_table table = {0};
  feed_write(table.feeds, 0, dump.bytes, dump.size);
  CHECK(is_named(&table, 0x3000, "b") && is_named(&table, 0x4000, NULL));
  CHECK_EQ(table.feeds[0].rejected, 1);
  function_table_deinit(&table);
}

static void test_a_jitdump_cut_at_every_byte(bool big_endian) {
  struct dump dump = new_dump(big_endian);
  size_t a = record(&dump, 0, 80, (uint64_t[]){0, 0x1000, 16, 0}, 4, "a [é]*");
  record(&dump, 2, 50, NULL, 0, "debug information");
  size_t b = record(&dump, 0, 66, (uint64_t[]){0, 0x2000, 8, 1}, 4, "b");
  size_t moved = record(&dump, 1, 64, (uint64_t[]){0, 0x1000, 0x2004, 16, 0}, 5, "");
  for (size_t cut = 0; cut <= dump.size; cut++) {
    struct function_table table = {0};
    feed_write(table.feeds, 0, dump.bytes, cut);
    CHECK(is_named(&table, 0x100f, cut >= a && cut < moved ? "a [é]*" : NULL));
    CHECK(is_named(&table, 0x2000, cut >= b && cut < moved ? "b" : NULL));
    feed_write(table.feeds, 0, dump.bytes, dump.size);
    CHECK(is_named(&table, 0x2013, "a [é]*") && is_named(&table, 0x1000, NULL));
    CHECK_EQ(table.feeds[0].rejected, 0);
    function_table_deinit(&table);
  }
}

/* Against an array that says, for each time and byte, which function holds it. */
static void test_history_against_a_model(void) {
  enum { STEPS = 300, SPACE = 200 };
  static int model[STEPS + 1][SPACE + 20];
  uint64_t sizes[STEPS + 1] = {0};
  struct function_table table = {0};
  unsigned seed = 6;
  char text[64];
  for (int step = 1; step <= STEPS; step++) {
    int start = rand_r(&seed) % SPACE, size = 1 + rand_r(&seed) % 20, *now = model[step];
    memcpy(now, model[step - 1], sizeof *model);
    for (int i = start; i < start + size; i++) {
      for (int j = 0, old = now[i]; old && j < SPACE + 20; j++)
        if (now[j] == old) now[j] = 0;
      now[i] = step;
    }
    snprintf(text, sizeof text, "%x %x %d\n", start, size, step);
    function_history_turn(&table.feeds[0].history, sizes[rand_r(&seed) % step]);
    put(table.feeds, text);
    sizes[step] = table.feeds[0].size;
  }
  for (int round = 0; round < 200; round++) {
    int step = rand_r(&seed) % STEPS;
    function_history_turn(&table.feeds[0].history, sizes[step + 1] - 1);
    for (int i = 0; i < SPACE + 20; i++) {
      snprintf(text, sizeof text, "%d", model[step][i]);
      CHECK(is_named(&table, i, model[step][i] ? text : NULL));
    }
  }
  function_table_deinit(&table);
}

/* Enough ranges to split blocks and to empty them, against an array with a place for each. */
static void test_range_set_against_a_model(void) {
  enum { SLOTS = 20 * RANGE_BLOCK_SIZE };
  static bool held[SLOTS];
  struct range_set set = {0};
  unsigned seed = 7;
  for (int step = 0; step < 12 * SLOTS; step++) {
    int phase = step / SLOTS % 4;
    uint64_t slot = phase % 2 ? step % SLOTS : rand_r(&seed) % SLOTS;
    bool wanted = phase == 3 ? false : phase == 2 ? !held[slot] : true;
    if (held[slot] && !wanted) range_set_remove(&set, 4 * slot);
    if (!held[slot] && wanted)
      CHECK(range_set_insert(&set, (struct range){4 * slot, 4 * slot + 3, &held[slot]}));
    held[slot] = wanted;
    uint64_t from = rand_r(&seed) % (4 * SLOTS), to = from + 1 + rand_r(&seed) % 9;
    uint64_t first = (from + 1) / 4;
    while (first < SLOTS && !held[first]) first++;
    CHECK(range_set_find(&set, from, to) ==
          (first < SLOTS && 4 * first < to ? &held[first] : NULL));
  }
  CHECK_EQ(set.blocks.count, 0);
  range_set_deinit(&set);
}

static size_t count_of(function_list *found) {
  size_t count = found->count;
  vector_deinit(found);
  return count;
}

static void test_feeds_are_asked_as_one(void) {
  struct function_table table = {0};
  function_list found = {0};
  put(&table.feeds[2], "100 10 TRACE_1::a.lua:3\n200 10 old\n200 10 new\n");
  put(&table.feeds[0], "100 10 TRACE_1\n");
  CHECK(is_named(&table, 0x100, "TRACE_1"));
  CHECK(function_table_search(&table, "TRACE", false, &found) && count_of(&found) == 1);
  CHECK(function_table_search(&table, "a.lua", false, &found) && count_of(&found) == 1);
  CHECK(function_table_search(&table, "old", false, &found) && count_of(&found) == 0);
  CHECK(function_table_search(&table, "old", true, &found) && count_of(&found) == 1);
  CHECK(function_table_starting(&table, 0x100, &found) && count_of(&found) == 2);
  CHECK(function_table_news(&table, &found) && count_of(&found) == 5);
  function_history_turn(&table.feeds[2].history, table.feeds[2].size - 1);
  CHECK(function_table_news(&table, &found) && count_of(&found) == 2);
  function_table_deinit(&table);
}

/* How many functions the text would begin or end at `offset`, or -1 if that cannot be told. */
static int previewed(const struct feed *feed, uint64_t offset, const char *text, size_t size) {
  struct feed scratch = {0};
  function_list found = {0};
  bool known = feed_preview(feed, offset, text, size, &scratch, &found);
  feed_deinit(&scratch);
  int count = (int)count_of(&found);
  return known ? count : -1;
}

static void test_a_preview_changes_nothing(void) {
  struct function_table table = {0};
  put(table.feeds, "100 10 a\n110 10 b\n120 10 c\n130 10 d\n108 2");
  uint64_t size = table.feeds[0].size;
  CHECK_EQ(previewed(table.feeds, size, "0 half", 6), 0);
  CHECK_EQ(previewed(table.feeds, size, "0 over three\n", 13), 4);
  CHECK_EQ(previewed(table.feeds, size, "x\n", 2), -1);
  CHECK_EQ(previewed(table.feeds, 9, "110 10 b\n", 9), 1);
  CHECK(table.feeds[0].size == size && is_named(&table, 0x110, "b"));
  function_table_deinit(&table);
}

static void test_only_records_that_name_nothing_are_idle(void) {
  for (uint32_t id = 0; id <= 4; id++) {
    struct dump dump = {"DTiJ\1\0\0\0\x28", .size = 40};
    record(&dump, id, 200, NULL, 0, "");
    struct feed feed = {0};
    feed_write(&feed, 0, dump.bytes, 40 + 8);
    CHECK_EQ(feed_idle_bytes(&feed), 0);
    feed_write(&feed, 0, dump.bytes, 40 + 20);
    CHECK_EQ(feed_idle_bytes(&feed), id > 1 ? 180 : 0);
    feed_deinit(&feed);
  }
}

int main(void) {
  test_a_preview_changes_nothing();
  test_only_records_that_name_nothing_are_idle();
  test_perf_map_spellings();
  test_a_line_past_the_limit_costs_only_itself();
  test_a_jitdump_cut_at_every_byte(false);
  test_a_jitdump_cut_at_every_byte(true);
  test_a_move_takes_no_other_functions_name();
  test_history_against_a_model();
  test_range_set_against_a_model();
  test_feeds_are_asked_as_one();
}
