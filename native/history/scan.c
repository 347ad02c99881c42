#include "history/scan.h"

#include "history/pass.h"
#include "history/quiet.h"

enum { MAX_STOPS = 500, MAX_SCANNED = 8 * MAX_WATCHES };
/* Of a long run, the part that has a trap at its end. That may be on hot code. */
#define LAST_SECONDS 0.2

struct scan {
  struct pass pass;
  struct plot plot;
  uint64_t floor;
  struct lead lead;
  struct trap end; /* The scan's own, if it has one. */
  struct quiet quiet;
  unsigned stops;
};

struct range scan_widen(const struct history *history, struct range range, struct views *views) {
  const uint64_t word = history->code.arch->word_size;
  const uint64_t start = range.address, end = start + range.cells.size;
  uint64_t words = history->timeline.watch_limit / views->count;
  uint64_t low = start & -word, high = (end + word - 1) & -word;
  if (high == end && high % SMALLEST_PAGE && (high - low) / word < words) high += word;
  if (low == start && low % SMALLEST_PAGE && (high - low) / word < words) low -= word;
  if ((high - low) / word > words) return range;
  for (unsigned i = 0; i < views->count; i++) views->addresses[i] -= start - low;
  return range_part(range, (int64_t)(low - start), high - low);
}

/* Cells that change with no store to account for it are left to a search backward. */
static enum status reconcile(struct scan *scan, bool matters) {
  struct plot *plot = &scan->plot;
  uint8_t now[MAX_SCANNED] = {0};
  plot_read(scan->pass.history, plot, now);
  for (uint64_t at = 0; matters && at < plot->range.cells.size; at++)
    if (now[at] != plot->shadow[at]) TRY(plot_doubt(plot, (struct bounds){at, at + 1}));
  memcpy(plot->shadow, now, plot->range.cells.size);
  return STATUS_OK;
}

static enum status note_access(struct scan *scan) {
  struct history *history = scan->pass.history;
  const struct stop *here = &history->timeline.here;
  if (here->event <= scan->floor || timeline_just_returned(&history->timeline))
    return reconcile(scan, false);

  struct store store;
  struct plot *plot;
  TRY(pass_identify(&scan->pass, &store, &plot));
  if (!plot) return reconcile(scan, true);
  TRY(pass_note(&scan->pass, plot, &store));
  struct write *write = plot->span.writes.items[plot->span.writes.count - 1];
  write->at.lead = scan->lead;
  uint64_t first =
      plot_holds(&scan->plot, store.address) ? store.address : store.address + store.size - 1;
  if (plot_holds(&scan->plot, first) && !write->masked)
    scan->lead = (struct lead){first, here->event, here->ticks};
  return STATUS_OK;
}

/* Sets the traps, or clears `done`. */
static enum status arm(struct scan *scan, const struct moment *later, bool *done) {
  struct pass *pass = &scan->pass;
  struct history *history = pass->history;
  struct timeline *timeline = &history->timeline;
  struct trap traps[MAX_COVER], end = {0};
  unsigned count = views_cover(history, &scan->plot.views, scan->plot.range.cells.size,
                               timeline->watch_limit, traps);
  bool spare = count < timeline->watch_limit;
  const struct moment *to = &pass->to;
  bool timed = false; /* It ends at the first glance past `to`. */
  if (to->thread || !trap_soon_after(timeline, to->event, later->event, &end)) {
    timed = !to->thread && timeline_seconds(timeline, to->event, later->event) > NEAR_SECONDS;
    if (!to->thread && !timed) to = later;
    end = timeline_trap_for(to);
    if (to->touched && (spare || plot_holds(&scan->plot, to->touched)))
      end = (struct trap){TRAP_WATCH, to->touched, .size = 1};
  }
  bool needed =
      !timed && !to->at_end && !(end.kind == TRAP_WATCH && plot_holds(&scan->plot, end.address));
  if (!spare && end.kind == TRAP_HARD_BREAK && code_function(&history->code, end.address))
    end.kind = TRAP_BREAK;
  *done = count <= timeline->watch_limit && (!needed || spare || end.kind == TRAP_BREAK) &&
          (to == &pass->to || foothold_near(timeline, to));
  if (!*done) return STATUS_OK;

  /* A breakpoint on hot code is given up after a while, if it is the pass's own. */
  pass->end_is_trapped = !timed && (to != &pass->to || !to->thread || end.kind != TRAP_HARD_BREAK);
  TRY(pass_begin(pass));
  TRY(plot_begin(history, &scan->plot));
  TRY(views_watch(history, traps, count, false, pass->end_armed));
  if (!needed || !pass->end_is_trapped) return STATUS_OK;
  scan->end = end;
  enum status status = timeline_add_trap(timeline, &end);
  if (status == STATUS_NO_REGISTERS) timeline->watch_limit = count;
  /* Its module may not have been loaded yet. */
  *done = status != STATUS_FAILED;
  return *done ? status : STATUS_OK;
}

/* Goes on to the next stop, and notes it. */
static enum status advance(struct scan *scan) {
  struct pass *pass = &scan->pass;
  struct timeline *timeline = &pass->history->timeline;
  const struct stop *here = &timeline->here;
  TRY(pass_resume(pass));
  scan->stops += here->reason != STOP_ARRIVED;
  /* An access that leaves the target just at the end came before it. */
  if (here->reason != STOP_WATCH || (pass->ended && !moment_is(&pass->to, here))) return STATUS_OK;
  TRY(note_access(scan));
  struct moment now = timeline_now(timeline);
  pass_stamp(pass, &now);
  return pass->repeating || pass->ended ? STATUS_OK : timeline_anchor_if_it_pays(timeline, &now);
}

static bool goes_on(const struct scan *scan) {
  return !scan->pass.ended && scan->stops < MAX_STOPS;
}

static double seconds_left(const struct pass *pass) {
  const struct timeline *timeline = &pass->history->timeline;
  return timeline_seconds(timeline, timeline->here.event, pass->to.event);
}

/* Runs all but the last part of a long way. */
static enum status cross(struct scan *scan) {
  struct pass *pass = &scan->pass;
  struct timeline *timeline = &pass->history->timeline;
  quiet_begin(&scan->quiet, pass->history, &pass->to);
  scan->plot.span.witnessed = true;
  timeline_remove_trap(timeline, &scan->end);
  TRY(pass_set_distant(pass, true));
  while (goes_on(scan) && seconds_left(pass) > LAST_SECONDS) {
    TRY(advance(scan));
    if (timeline->here.reason == STOP_ARRIVED && !pass->ended) TRY(quiet_witness(&scan->quiet));
  }
  TRY(pass_set_distant(pass, false));
  return scan->end.address ? timeline_add_trap(timeline, &scan->end) : STATUS_OK;
}

static enum status run(struct scan *scan, const struct moment *later, bool *done) {
  struct pass *pass = &scan->pass;
  TRY(arm(scan, later, done));
  if (!*done) return STATUS_OK;
  bool distant = seconds_left(pass) > NEAR_SECONDS;
  if (distant) TRY(cross(scan));
  while (goes_on(scan)) TRY(advance(scan));
  *done = pass->ended;
  if (!*done) return STATUS_OK;
  if (distant) TRY(quiet_remember(&scan->quiet, scan->plot.range, &pass->to));
  if (pass->from.event <= scan->floor) pass->from = moment_ending(scan->floor);
  return pass_remember(pass);
}

enum status history_scan(struct history *history, struct range range, const struct views *views,
                         uint64_t floor, const struct moment *from, const struct moment *to,
                         const struct moment *later, bool *done) {
  *done = range.cells.size <= MAX_SCANNED;
  enum status status = STATUS_NO_REGISTERS;
  for (unsigned limit = 0; *done && status == STATUS_NO_REGISTERS;) {
    *done = limit != history->timeline.watch_limit;
    limit = history->timeline.watch_limit;
    struct scan scan = {
        {history, &scan.plot, 1, *from, .to = *to}, {range, .views = *views}, .floor = floor};
    scan.pass.to.run = 0;
    history->defers_names = true;
    status = *done ? run(&scan, later, done) : STATUS_OK;
    history->defers_names = false;
    pass_finish(&scan.pass);
    plot_deinit(&scan.plot);
    quiet_deinit(&scan.quiet);
  }
  return status == STATUS_NO_REGISTERS ? STATUS_OK : status;
}
