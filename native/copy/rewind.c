#include "copy/rewind.h"

#include "history/foothold.h"

enum { MAX_VISITS = 400 };

static void arrive(struct timeline *timeline, struct station *station, bool *done) {
  timeline_remove_traps(timeline);
  *done = timeline->here.reason != STOP_EDGE;
  *station = (struct station){timeline->here, timeline_now(timeline)};
}

/* Runs on from here to the station, and moves the station to the last visit on the way. */
static enum status last_visit(struct timeline *timeline, struct station *station,
                              const uint64_t *pcs, size_t count, bool *found) {
  const struct stop *here = &timeline->here;
  const struct moment *end = &station->moment;
  struct trap end_trap = timeline_trap_for(end);
  enum status status = timeline_add_trap(timeline, &end_trap);
  for (size_t i = 0; i < count && status == STATUS_OK; i++)
    status = timeline_add_trap(timeline, &(struct trap){TRAP_BREAK, pcs[i], .size = 0});
  /* Their module may not have been loaded yet. */
  if (status != STATUS_OK) return status == STATUS_FAILED ? STATUS_OK : status;

  struct station last = {0};
  for (unsigned visits = 0; !moment_is(end, here); visits++) {
    if (visits == MAX_VISITS || here->reason == STOP_EDGE || stop_order(here, end) == LATER)
      return STATUS_OK;
    for (size_t i = 0; i < count; i++)
      if (here->registers.pc == pcs[i] && here->thread == end->thread)
        last = (struct station){*here, timeline_now(timeline)};
    TRY(timeline_resume(timeline, FORWARD));
  }
  *found = last.moment.thread;
  if (*found) *station = last;
  return STATUS_OK;
}

/* From the station's lead, and failing that from further back. */
static enum status come_from_before(struct timeline *timeline, struct station *station,
                                    const uint64_t *pcs, size_t count, bool *found) {
  const struct moment end = station->moment;
  *found = false;
  for (int by_lead = end.lead.address != 0; by_lead >= 0 && !*found && !end.repeating; by_lead--) {
    const struct moment *foothold = foothold_near(timeline, &end);
    if (!foothold) break;
    struct moment start = *foothold;
    TRY(timeline_go(timeline, &start));
    if (by_lead) TRY(timeline_approach(timeline, &end));
    TRY(last_visit(timeline, station, pcs, count, found));
    timeline_remove_traps(timeline);
    /* From a start in the lead's own tick, the visit may come before the lead. */
    struct moment lead = {.event = end.lead.event, .ticks = end.lead.ticks};
    if (*found && by_lead && moment_earlier(&start, &lead)) station->moment.lead = end.lead;
  }
  return STATUS_OK;
}

static enum status back_to(void *context, struct station *station, const uint64_t *pcs,
                           size_t count, bool *done) {
  struct timeline *timeline = context;
  TRY(come_from_before(timeline, station, pcs, count, done));
  if (*done || timeline_in_recorder(timeline, &station->moment)) return STATUS_OK;
  TRY(timeline_go(timeline, &station->moment));
  TRY(timeline_anchor(timeline, &station->moment));
  for (size_t i = 0; i < count; i++)
    TRY(timeline_add_breakpoint_behind(timeline, &(struct trap){TRAP_BREAK, pcs[i], .size = 0}));
  const struct stop *here = &timeline->here;
  do TRY(timeline_resume(timeline, BACKWARD));
  while (here->reason != STOP_EDGE &&
         (here->reason != STOP_BREAK || here->thread != station->stop.thread));
  arrive(timeline, station, done);
  return timeline_anchor(timeline, &station->moment);
}

static enum status back_one(void *context, struct station *station, bool *done) {
  struct timeline *timeline = context;
  *done = false;
  if (timeline_in_recorder(timeline, &station->moment)) return STATUS_OK;
  TRY(timeline_go(timeline, &station->moment));
  TRY(timeline_step(timeline, BACKWARD));
  arrive(timeline, station, done);
  return STATUS_OK;
}

static enum status read_at(void *context, const struct station *station, uint64_t address,
                           uint8_t *bytes, size_t size) {
  struct timeline *timeline = context;
  TRY(timeline_go(timeline, &station->moment));
  read_loosely(&timeline->target->memory, address, bytes, size);
  return STATUS_OK;
}

struct rewinder rewinder_on(struct timeline *timeline) {
  return (struct rewinder){back_to, back_one, read_at, timeline};
}
