#include "history/survey_plan.h"

#include "copy/rewind.h"
#include "history/foothold.h"

enum { MAX_GAP = 2 * 64, MAX_PLOTS = 1024 };
/* A survey costs about as much as this many searches. */
enum { FEW = 2 };

typedef VECTOR(struct plot) plot_list;

/* Within one tick, only moments that one run has seen are in order. The middle one is likely to be
 * of the run that has seen most. */
static struct want *latest_of(struct want *const *wants, size_t count) {
  struct want *latest = wants[count / 2];
  for (size_t i = 0; i < count; i++)
    if (moment_earlier(&latest->cursor, &wants[i]->cursor)) latest = wants[i];
  return latest;
}

/* Moves to the front, in order, those whose cells have seen nothing but stores up to `event`. */
static size_t take_alike(struct history *history, struct want **wants, size_t count,
                         uint64_t event) {
  size_t taken = 0;
  for (size_t i = 0; i < count; i++) {
    struct want *want = wants[i];
    struct leg leg;
    leg_before(history, want->range, event, &leg);
    if (leg.first.begin >= want->cursor.event || !leg.views.count) continue;
    wants[i] = wants[taken];
    wants[taken++] = want;
  }
  return taken;
}

static int by_cell(const void *a, const void *b) {
  const struct cell *x = &(*(struct want *const *)a)->range.cells.first;
  const struct cell *y = &(*(struct want *const *)b)->range.cells.first;
  if (x->object != y->object) return x->object < y->object ? -1 : 1;
  return (x->offset > y->offset) - (x->offset < y->offset);
}

/* One plot for the first of the sorted wants and those that follow closely. Gives how many. */
static enum status add_plot(plot_list *plots, struct want *const *wants, size_t count,
                            size_t *used) {
  struct range range = wants[0]->range;
  for (*used = 1; *used < count; ++*used) {
    const struct range *next = &wants[*used]->range;
    uint64_t at = next->cells.first.offset - range.cells.first.offset;
    if (next->cells.first.object != range.cells.first.object || at > range.cells.size + MAX_GAP)
      break;
    if (at + next->cells.size > range.cells.size) range.cells.size = at + next->cells.size;
    range.nonzero &= next->nonzero;
  }
  /* A trail also asks about the byte on each side of its instruction. */
  bool below = range.address % SMALLEST_PAGE,
       above = (range.address + range.cells.size) % SMALLEST_PAGE;
  range = range_part(range, -below, below + range.cells.size + above);

  struct plot plot = {.range = range, .asked = calloc(range.cells.size, 1)};
  if (!plot.asked || !vector_reserve(plots, plots->count + 1))
    return free(plot.asked), STATUS_NO_MEMORY;
  for (size_t i = 0; i < *used; i++) {
    const struct range *its = &wants[i]->range;
    uint8_t *size = &plot.asked[its->cells.first.offset - range.cells.first.offset];
    if (its->cells.size > *size) *size = its->cells.size;
  }
  plots->items[plots->count++] = plot;
  return STATUS_OK;
}

enum status survey_call_of(struct history *history, const struct write *write, unsigned depth,
                           struct moment *moment, bool *found) {
  *found = false;
  if (depth + 1 >= write->stack->count) return STATUS_OK;
  const struct insn *call = code_module_call(&history->code, write->stack->pcs[depth + 1]);
  if (!call) return STATUS_OK;
  struct rewinder rewinder = rewinder_on(&history->timeline);
  struct station station = {.stop.thread = write->at.thread, .moment = write->at};
  TRY(rewinder.back_to(rewinder.context, &station, &call->address, 1, found));
  if (*found) *moment = station.moment;
  return STATUS_OK;
}

static enum status choose_start(struct history *history, const struct want *sample,
                                struct pass *pass, struct write **seed) {
  struct timeline *timeline = &history->timeline;
  struct leg leg;
  leg_before(history, sample->range, sample->cursor.event, &leg);
  struct moment floor = {.event = leg.first.begin + 1};
  struct finding finding;
  history->may_echo = true;
  enum status status = history_last_write(history, range_part(sample->range, 0, 1), &sample->before,
                                          &floor, &finding);
  history->may_echo = false;
  TRY(status);
  *seed = finding.write && finding.write->kind <= WRITE_OPAQUE ? finding.write : NULL;
  if (*seed && timeline_in_recorder(timeline, &(*seed)->at)) {
    const struct moment *anchor = foothold_near(timeline, &(*seed)->at);
    if (!anchor) TRY(timeline_seek(timeline, (*seed)->at.event - 1, &sample->before));
    pass->from = anchor ? *anchor : timeline_now(timeline);
    return STATUS_OK;
  }
  if (*seed) {
    /* A bulk routine stores in no one order, and loads long before it stores. */
    const struct insn *store = code_module_insn(&history->code, (*seed)->at.pc);
    bool found;
    pass->from = (*seed)->at;
    return store && sites_is_bulk(history, store)
               ? survey_call_of(history, *seed, 0, &pass->from, &found)
               : STATUS_OK;
  }
  TRY(timeline_seek(timeline, leg.first.begin, &sample->before));
  pass->from = timeline_now(timeline);
  pass->starts_event =
      pass->from.event == floor.event && pass->from.pc == leg.first.pc && !leg.first.buffered;
  return STATUS_OK;
}

/* A cursor that is only the end of an event cannot be stopped at. Finds a moment soon after it. */
static enum status choose_end(struct history *history, const struct want *latest,
                              struct pass *pass) {
  struct timeline *timeline = &history->timeline;
  const uint64_t event = latest->cursor.event;
  pass->to = latest->cursor;
  if (pass->to.thread) return STATUS_OK;
  struct trap trap;
  if (timeline->index && timeline->target->slow_backward &&
      trap_after_event(timeline, event, &trap)) {
    TRY(timeline_go(timeline, &pass->from));
    TRY(timeline_anchor(timeline, &pass->from));
    TRY(timeline_add_trap(timeline, &trap));
    while (timeline->here.event <= event && timeline->here.reason != STOP_EDGE)
      TRY(timeline_resume(timeline, FORWARD));
    timeline_remove_traps(timeline);
  } else {
    TRY(timeline_go_after(timeline, event, &latest->before));
  }
  pass->to = timeline_now(timeline);
  return timeline_anchor(timeline, &pass->to);
}

/* The search for a start may have shown that most of a long stretch is quiet. */
static struct want *skip_known(struct history *history, struct want **wants, size_t count) {
  for (size_t i = 0; i < count; i++) {
    struct want *want = wants[i];
    const struct write *write = spans_last_write(&history->spans, want->range.cells, &want->cursor);
    if (write) want->cursor = write->at;
  }
  return latest_of(wants, count);
}

static enum status plan_and_run(struct survey *survey, struct want **wants, size_t count,
                                unsigned eighths, size_t *taken, plot_list *plots) {
  struct history *history = survey->history;
  struct want *latest = latest_of(wants, count);
  *taken = take_alike(history, wants, count, latest->cursor.event);
  latest->surveys++;
  if (*taken <= FEW) return STATUS_OK;
  struct pass pass = {.history = history};
  struct write *seed;
  TRY(choose_start(history, wants[(*taken - 1) * eighths / 8], &pass, &seed));
  const struct want *last = latest;
  if (timeline_seconds(&history->timeline, pass.from.event, last->cursor.event) > NEAR_SECONDS)
    last = skip_known(history, wants, *taken);
  TRY(choose_end(history, last, &pass));
  enum order order = moment_order(&pass.from, &pass.to);
  if (order == SAME || order == LATER) return STATUS_OK;

  for (size_t i = 0; i < *taken; i++)
    wants[i]->surveys += wants[i] != latest && moment_earlier(&pass.from, &wants[i]->cursor);
  qsort(wants, *taken, sizeof(struct want *), by_cell);
  for (size_t done = 0, used; done < *taken && plots->count < MAX_PLOTS; done += used) {
    TRY(add_plot(plots, wants + done, *taken - done, &used));
    struct plot *plot = &plots->items[plots->count - 1];
    uint64_t end = pass.to.event;
    if (!views_between(history, plot->range, pass.from.event - 1, &end, &plot->views) ||
        !plot->views.count)
      plot_deinit(&plots->items[--plots->count]);
  }
  pass.plots = plots->items;
  pass.plot_count = plots->count;
  return plots->count ? survey_run(survey, &pass, seed) : STATUS_OK;
}

enum status survey_wants(struct survey *survey, struct want **wants, size_t count, unsigned eighths,
                         size_t *taken) {
  plot_list plots = {0};
  enum status status = plan_and_run(survey, wants, count, eighths, taken, &plots);
  for (size_t i = 0; i < plots.count; i++) plot_deinit(&plots.items[i]);
  vector_deinit(&plots);
  return status;
}
