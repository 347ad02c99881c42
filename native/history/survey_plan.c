#include "history/survey_plan.h"

#include "copy/rewind.h"

enum { MAX_GAP = 2 * 64, MAX_PLOTS = 1024, PAGE = 4096 };

typedef VECTOR(struct plot) plot_list;

static const struct want *latest_of(struct want *const *wants, size_t count) {
  const struct want *latest = wants[0];
  for (size_t i = 1; i < count; i++)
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
  bool below = range.address % PAGE, above = (range.address + range.cells.size) % PAGE;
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
  const struct insn *call = sites_insn(history, write->stack->pcs[depth + 1] - 1);
  if (!call || call->flow != FLOW_CALL) return STATUS_OK;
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
  TRY(history_last_write(history, range_part(sample->range, 0, 1),
                         sample->cursor.thread ? &sample->cursor : &pass->to, &floor, &finding));
  *seed = finding.write && finding.write->kind <= WRITE_OPAQUE ? finding.write : NULL;
  if (*seed) {
    /* A bulk routine stores in no one order, and loads long before it stores. */
    const struct insn *store = sites_insn(history, (*seed)->at.pc);
    bool found;
    pass->from = (*seed)->at;
    return store && sites_is_bulk(history, store)
               ? survey_call_of(history, *seed, 0, &pass->from, &found)
               : STATUS_OK;
  }
  TRY(timeline_seek(timeline, leg.first.begin, &pass->to));
  pass->from = timeline_now(timeline);
  pass->starts_event =
      pass->from.event == floor.event && pass->from.pc == leg.first.pc && !leg.first.buffered;
  return STATUS_OK;
}

static enum status plan_and_run(struct survey *survey, struct want **wants, size_t count,
                                unsigned eighths, size_t *taken, plot_list *plots) {
  struct history *history = survey->history;
  const struct want *latest = latest_of(wants, count);
  struct pass pass = {history, .to = latest->cursor};
  const uint64_t event = pass.to.event;
  *taken = take_alike(history, wants, count, event);
  if (!*taken) return STATUS_OK;
  if (!pass.to.thread) {
    TRY(history->skip_protected ? timeline_go_after(&history->timeline, event, &latest->before)
                                : timeline_go(&history->timeline, &latest->before));
    pass.to = timeline_now(&history->timeline);
    TRY(timeline_anchor(&history->timeline, &pass.to));
  }
  struct write *seed;
  TRY(choose_start(history, wants[(*taken - 1) * eighths / 8], &pass, &seed));
  if (moment_order(&pass.from, &pass.to) == SAME) return STATUS_OK;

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
