/* Works in rounds. Each trail goes as far as it can on what is remembered, and says what it wants
 * to know next. One survey then answers most of those questions. */
#include "blame.h"

#include "history/survey_plan.h"

/* A survey costs about as much as this many searches. */
enum { FEW = 3 };

struct waiter {
  struct want want; /* First, so that a pointer to it is one to the whole. */
  struct trail *trail;
};

struct rounds {
  struct survey *survey;
  struct want **waiting;
  size_t count;
  VECTOR(struct hop) hops; /* Those of the trail being tried, as its stage began. */
};

static struct trail *trail_of(const struct want *want) {
  return ((const struct waiter *)want)->trail;
}

static enum status note_want(void *context, const struct range *range, const struct moment *cursor,
                             const struct moment *before) {
  *(struct want *)context = (struct want){*range, *cursor, *before};
  return STATUS_DEFERRED;
}

/* Goes through a stage, or else leaves the trail as it was. */
static enum status try_stage(struct rounds *rounds, struct want *want) {
  struct history *history = rounds->survey->history;
  struct trail *trail = trail_of(want), was = *trail;
  if (!vector_reserve(&rounds->hops, was.hops.count + 1)) return STATUS_NO_MEMORY;
  for (size_t i = 0; i < was.hops.count; i++) rounds->hops.items[i] = was.hops.items[i];
  history->defer = note_want;
  history->defer_context = want;
  enum status status = trail_advance(history, trail);
  history->defer = NULL;
  if (status != STATUS_DEFERRED) return status;
  was.hops.items = trail->hops.items;
  was.hops.capacity = trail->hops.capacity;
  for (size_t i = 0; i < was.hops.count; i++) was.hops.items[i] = rounds->hops.items[i];
  *trail = was;
  return status;
}

static bool same_want(const struct want *a, const struct want *b) {
  return a->range.address == b->range.address && a->range.cells.size == b->range.cells.size &&
         a->cursor.event == b->cursor.event && a->cursor.ticks == b->cursor.ticks &&
         a->cursor.digest == b->cursor.digest;
}

static int by_trail(const void *a, const void *b) {
  const struct want *x = *(struct want *const *)a, *y = *(struct want *const *)b;
  return (x > y) - (x < y);
}

/* Drops the trails that can be finished. Counts those that got past their first byte's last store,
 * or at least to another question. */
static enum status retry(struct rounds *rounds, size_t *answered, size_t *moved) {
  struct history *history = rounds->survey->history;
  qsort(rounds->waiting, rounds->count, sizeof(struct want *), by_trail);
  size_t kept = 0;
  *answered = *moved = 0;
  for (size_t i = 0; i < rounds->count; i++) {
    struct want *want = rounds->waiting[i];
    struct trail *trail = trail_of(want);
    struct waiter old = {*want, trail};
    if (target_cancelled(history->timeline.target)) return STATUS_INTERRUPTED;
    enum status status = STATUS_OK;
    while (status == STATUS_OK && trail->outcome == OUTCOME_NONE) status = try_stage(rounds, want);
    if (status == STATUS_DEFERRED)
      rounds->waiting[kept++] = want;
    else
      TRY(status);
    *answered += status == STATUS_OK || want->range.address != old.want.range.address;
    *moved += status == STATUS_OK || !same_want(want, &old.want);
  }
  rounds->count = kept;
  return STATUS_OK;
}

static enum status run_rounds(struct rounds *rounds) {
  /* Most code is written upwards, and the rest downwards. */
  static const unsigned eighths[] = {0, 8, 4, 2, 6, 1, 7, 3, 5};
  struct history *history = rounds->survey->history;
  size_t answered, moved, alone = 0, backoff = 1;
  unsigned tries = 0;
  TRY(retry(rounds, &answered, &moved));
  while (rounds->count) {
    size_t taken = 0;
    if (alone || rounds->count <= FEW) {
      for (size_t i = 0; i < rounds->count && i < (alone ? alone : 1); i++)
        TRY(trail_advance(history, trail_of(rounds->waiting[i])));
    } else {
      TRY(survey_wants(rounds->survey, rounds->waiting, rounds->count,
                       eighths[tries % COUNT_OF(eighths)], &taken));
    }
    bool surveyed = !alone && rounds->count > FEW;
    TRY(retry(rounds, &answered, &moved));
    tries = 2 * answered >= taken && surveyed ? 0 : tries + 1;
    /* Where surveys do not help, they must not cost more than the searches that do. */
    alone = surveyed && moved < FEW && tries > 1 ? backoff : 0;
    if (alone) backoff *= 2;
  }
  return STATUS_OK;
}

enum status blame(struct survey *survey, struct trail *trails, size_t count) {
  struct waiter *waiters = calloc(count + 1, sizeof *waiters);
  struct rounds rounds = {survey, calloc(count + 1, sizeof(struct want *)), count, {0}};
  enum status status = waiters && rounds.waiting ? STATUS_OK : STATUS_NO_MEMORY;
  for (size_t i = 0; status == STATUS_OK && i < count; i++) {
    waiters[i].trail = &trails[i];
    rounds.waiting[i] = &waiters[i].want;
  }
  if (status == STATUS_OK) status = run_rounds(&rounds);
  for (size_t i = 0; i < count; i++)
    if (trails[i].outcome == OUTCOME_NONE) trail_fail(survey->history, &trails[i], status);
  vector_deinit(&rounds.hops);
  free(rounds.waiting);
  free(waiters);
  return status;
}
