/* Works in rounds. Each trail goes as far as it can on what is remembered, and says what it wants
 * to know next. One survey then answers most of those questions. */
#include "blame.h"

#include "history/survey_plan.h"

/* If a survey fails more trails than this, they are given a second one. */
enum { MAX_STUCK = 32 };
/* After this many surveys have gone wrong, each trail is followed alone. */
enum { MAX_FAILURES = 3 };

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

/* A trail that is lost has that as its outcome, and the others go on. */
static enum status if_fatal(enum status status) {
  return status == STATUS_FAILED || status == STATUS_NO_REGISTERS ? STATUS_OK : status;
}

static enum status note_want(void *context, const struct range *range, const struct moment *cursor,
                             const struct moment *before) {
  *(struct want *)context = (struct want){*range, *cursor, *before, .surveys = 0};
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

/* Takes a trail as far as it goes on what is remembered. */
static enum status retry(struct rounds *rounds, struct want *want) {
  struct want old = *want;
  if (target_cancelled(rounds->survey->history->timeline.target)) return STATUS_INTERRUPTED;
  enum status status = STATUS_OK;
  while (status == STATUS_OK && trail_of(want)->outcome == OUTCOME_NONE)
    status = try_stage(rounds, want);
  if (status != STATUS_DEFERRED) return if_fatal(status);
  if (same_want(want, &old)) want->surveys = old.surveys;
  return STATUS_OK;
}

/* Retries all, searches for those that surveys do not help, and drops those that are finished.
 * Counts those that have stopped asking about the same bytes. */
static enum status settle(struct rounds *rounds, size_t *answered) {
  qsort(rounds->waiting, rounds->count, sizeof(struct want *), by_trail);
  size_t kept = 0, stuck = 0;
  *answered = 0;
  for (size_t i = 0; i < rounds->count; i++) {
    struct want *want = rounds->waiting[i];
    uint64_t address = want->range.address;
    TRY(retry(rounds, want));
    bool finished = trail_of(want)->outcome != OUTCOME_NONE;
    *answered += finished || want->range.address != address;
    stuck += !finished && want->surveys;
    if (!finished) rounds->waiting[kept++] = want;
  }
  rounds->count = kept;
  kept = 0;
  for (size_t i = 0; i < rounds->count; i++) {
    struct want *want = rounds->waiting[i];
    if (want->surveys > (stuck > MAX_STUCK)) {
      TRY(retry(rounds, want)); /* A neighbour's search may have answered it. */
      if (trail_of(want)->outcome == OUTCOME_NONE && want->surveys) {
        TRY(if_fatal(trail_advance(rounds->survey->history, trail_of(want))));
        want->surveys = 0;
        TRY(retry(rounds, want));
      }
    }
    if (trail_of(want)->outcome == OUTCOME_NONE) rounds->waiting[kept++] = want;
  }
  rounds->count = kept;
  return STATUS_OK;
}

static enum status run_rounds(struct rounds *rounds) {
  /* Most code is written upwards, and the rest downwards. */
  static const unsigned eighths[] = {0, 8, 4, 2, 6, 1, 7, 3, 5};
  size_t answered, taken;
  TRY(settle(rounds, &answered));
  for (unsigned tries = 0, failures = 0; rounds->count && failures < MAX_FAILURES;
       tries = 2 * answered >= taken ? 0 : tries + 1) {
    enum status status = survey_wants(rounds->survey, rounds->waiting, rounds->count,
                                      eighths[tries % COUNT_OF(eighths)], &taken);
    TRY(if_fatal(status));
    failures += status != STATUS_OK;
    TRY(settle(rounds, &answered));
  }
  return STATUS_OK;
}

static enum status together(struct survey *survey, struct trail *trails, size_t count) {
  struct waiter *waiters = calloc(count + 1, sizeof *waiters);
  struct rounds rounds = {survey, calloc(count + 1, sizeof(struct want *)), count, {0}};
  enum status status = waiters && rounds.waiting ? STATUS_OK : STATUS_NO_MEMORY;
  for (size_t i = 0; status == STATUS_OK && i < count; i++) {
    waiters[i].trail = &trails[i];
    rounds.waiting[i] = &waiters[i].want;
  }
  if (status == STATUS_OK) status = run_rounds(&rounds);
  vector_deinit(&rounds.hops);
  free(rounds.waiting);
  free(waiters);
  return status;
}

enum status blame(struct survey *survey, struct trail *trails, size_t count) {
  struct history *history = survey->history;
  enum status status = STATUS_OK;
  if (history->timeline.target->slow_backward) status = together(survey, trails, count);
  for (size_t i = 0; i < count; i++) {
    if (trails[i].outcome != OUTCOME_NONE) continue;
    status = status == STATUS_OK ? if_fatal(memtrace(history, &trails[i]))
                                 : trail_fail(history, &trails[i], status);
  }
  return status;
}
