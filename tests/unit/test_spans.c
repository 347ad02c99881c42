/* Remembered stores against the full list, of which random spans each saw a part. */
#include "history/spans.h"

#include "check.h"

enum { STORES = 200, FIRST = 1000, CELLS = 100, OBJECT = 7 };

static struct { uint64_t offset, size; } stores[STORES];
static unsigned per_tick;

/* Store N is made at time N. Within a tick, only a run that saw two times can order them. */
static struct moment at(unsigned time, unsigned run) {
  return (struct moment){1, time / per_tick, .pc = time, .thread = 1, .run = run, .step = time};
}

static bool touches(unsigned time, struct cells cells) {
  return stores[time].offset < cells.first.offset + cells.size &&
         cells.first.offset < stores[time].offset + stores[time].size;
}

static struct cells random_cells(unsigned most) {
  return (struct cells){{OBJECT, FIRST + random() % CELLS}, 1 + random() % most};
}

static void remember(struct spans *spans, struct cells cells, unsigned from, unsigned to,
                     bool lossy) {
  unsigned run = spans->all.count + 1;
  struct span span = {.cells = cells, .from = at(from, run), .to = at(to, run)};
  struct cells missed = {{OBJECT, cells.first.offset + cells.size / 2}, 1};
  if (lossy) (span.unsure = calloc(cells.size, 1))[cells.size / 2] = true;
  for (unsigned time = from; time < to; time++) {
    if (!touches(time, cells) || (lossy && stores[time].size == 1 && touches(time, missed)))
      continue;
    struct write *write = write_create(WRITE_STORE, 0, stores[time].offset, stores[time].size);
    write->at = at(time, run);
    CHECK(vector_push(&span.writes, write));
  }
  CHECK_EQ(spans_add(spans, &span), STATUS_OK);
}

/* No answer is ever wrong. If `complete`, there must be one. */
static void ask(const struct spans *spans, bool complete) {
  for (int i = 0; i < 300; i++) {
    struct cells cells = random_cells(15);
    unsigned now = 1 + random() % STORES, after_last = now;
    while (after_last && !touches(after_last - 1, cells)) after_last--;
    struct moment cursor = at(now, 0);
    const struct write *write = spans_last_write(spans, cells, &cursor);
    if (write) CHECK_EQ(write->at.pc + 1, after_last);
    if (!write) CHECK(cursor.pc >= after_last && cursor.pc <= now);
    if (complete) CHECK(write || !cursor.pc);

    cells.first.object++;
    cursor = at(now, 0);
    CHECK(!spans_last_write(spans, cells, &cursor) && cursor.pc == now);
  }
}

int main(void) {
  for (unsigned seed = 1; seed <= 40; seed++) {
    srandom(seed);
    per_tick = seed % 2 ? 1 : 5;
    for (unsigned time = 0; time < STORES; time++) {
      stores[time].offset = FIRST - 8 + random() % (CELLS + 16);
      stores[time].size = random() % 3 ? 1 : 1 << random() % 6;
    }
    struct spans spans = {0};
    for (int i = 0; i < 30; i++) {
      unsigned from = random() % STORES;
      remember(&spans, random_cells(CELLS), from, from + 1 + random() % (STORES - from), i % 2);
    }
    ask(&spans, false);

    spans_clear(&spans);
    for (unsigned i = 0; i < 4; i++) {
      unsigned from = (i * 3 + seed) % 4 * STORES / 4;
      remember(&spans, (struct cells){{OBJECT, FIRST}, CELLS + 15}, from, from + STORES / 4, false);
    }
    ask(&spans, per_tick == 1);
    spans_clear(&spans);
  }
}
