#include "history/quiet.h"

/* Checkpoints are made at twice the distance from the start each time, since stores to new code
 * soon die down, but no fewer than this many in all. */
enum { FEWEST_WITNESSES = 6 };
/* How far from an earlier question one is taken to be about the same function. */
enum { SAME_FUNCTION = 2 * SMALLEST_PAGE };

/* The event that a search close by has had to go back to, or 0. Also 0 if the page has been tried
 * already, and is a busy one. */
static uint64_t neighbours_event(const struct history *history, struct cells cells,
                                 const struct moment *cursor) {
  uint64_t event = 0;
  for (size_t i = 0; i < history->spans.all.count; i++) {
    const struct span *span = &history->spans.all.items[i];
    if (span->cells.first.object != cells.first.object ||
        span->cells.first.offset - cells.first.offset + SAME_FUNCTION > 2 * SAME_FUNCTION ||
        timeline_seconds(&history->timeline, span->from.event, cursor->event) < NEAR_SECONDS ||
        timeline_seconds(&history->timeline, span->to.event, cursor->event) > NEAR_SECONDS)
      continue;
    if (span->witnessed) return 0;
    if (span->from.event > event) event = span->from.event;
  }
  return event;
}

enum status quiet_foothold(struct history *history, struct range range, const struct leg *leg,
                           const struct moment *cursor, const struct moment *before,
                           struct moment *foothold, bool *found) {
  struct timeline *timeline = &history->timeline;
  *found = false;
  uint64_t event = leg->first.begin;
  if (!timeline->target->process || before->touched || leg->views.count != 1 ||
      timeline_seconds(timeline, event, cursor->event) < NEAR_SECONDS)
    return STATUS_OK;
  uint64_t neighbours = neighbours_event(history, range.cells, cursor);
  /* If no checkpoint is from before the bytes were written, rr would replay the whole leg. But it
   * would not repeat the program's output. */
  if (neighbours > event)
    event = neighbours;
  else if (!neighbours &&
           ((!history->may_echo && timeline_last_output(timeline, event, cursor->event)) ||
            !forks_agree(timeline->target->process, range.address, range.cells.size)))
    return STATUS_OK;
  struct moment start = moment_ending(event - (event > leg->first.begin));
  struct reach reach =
      reach_from(timeline, &start, leg->first.begin, before, history->skip_protected);
  return foothold_for(timeline, &start, &reach, foothold, found);
}

static void update(struct quiet *quiet, uint64_t event) {
  quiet->failed |= !forks_update(&quiet->forks, quiet->history->timeline.target->process, event);
}

void quiet_begin(struct quiet *quiet, struct history *history, const struct moment *to) {
  uint64_t now = history->timeline.here.event;
  *quiet = (struct quiet){history, .from = now, .to = to->event, .witnessed = now};
  update(quiet, 0);
}

enum status quiet_witness(struct quiet *quiet) {
  struct timeline *timeline = &quiet->history->timeline;
  struct moment now = timeline_now(timeline);
  double since = timeline_seconds(timeline, quiet->witnessed, now.event);
  if (now.event == quiet->witnessed ||
      (since < timeline_seconds(timeline, quiet->from, quiet->witnessed) &&
       since * FEWEST_WITNESSES < timeline_seconds(timeline, quiet->from, quiet->to)))
    return STATUS_OK;
  quiet->witnessed = now.event;
  TRY(timeline_anchor(timeline, &now));
  update(quiet, now.event);
  return STATUS_OK;
}

/* Whether the page has had the one view, at its own address, from `event` to where the run is. */
static bool has_stayed(struct history *history, struct range page, uint64_t event) {
  struct leg leg;
  leg_before(history, page, history->timeline.here.event, &leg);
  return leg.first.begin <= event && leg.views.count == 1 && leg.views.addresses[0] == page.address;
}

enum status quiet_remember(struct quiet *quiet, struct range range, const struct moment *to) {
  struct history *history = quiet->history;
  struct mapping mapping;
  update(quiet, 0);
  if (quiet->failed || !trace_index_mapping(history->timeline.index, range.thread, to->event,
                                            range.address, &mapping))
    return STATUS_OK;
  const uint64_t half = FORK_MAX_PAGES / 2 * SMALLEST_PAGE, middle = range.address & -SMALLEST_PAGE;
  uint64_t start = middle - mapping.start > half ? middle - half : mapping.start;
  uint64_t end = mapping.end - middle > half ? middle + half : mapping.end;
  size_t count = (end - start) / SMALLEST_PAGE;
  uint64_t events[FORK_MAX_PAGES];
  forks_untouched_since(&quiet->forks, history->timeline.target->process, start, count, events);

  for (size_t i = 0; i < count; i++) {
    struct range page =
        range_part(range, (int64_t)(start + i * SMALLEST_PAGE - range.address), SMALLEST_PAGE);
    if (events[i] && !has_stayed(history, page, events[i])) events[i] = 0;
    struct span span = {page.cells, moment_ending(events[i]), .to = *to};
    if (events[i]) TRY(spans_add(&history->spans, &span));
    if (!i || !events[i] || !events[i - 1]) continue;
    /* For an instruction that lies across the two. */
    uint64_t later = events[i] > events[i - 1] ? events[i] : events[i - 1];
    span =
        (struct span){range_part(page, -MARGIN, 2 * MARGIN).cells, moment_ending(later), .to = *to};
    TRY(spans_add(&history->spans, &span));
  }
  return STATUS_OK;
}

void quiet_deinit(struct quiet *quiet) { vector_deinit(&quiet->forks); }
