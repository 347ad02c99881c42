#include "copy/rewind.h"

/* Leaves the station, in a way that lets it be come back to. */
static enum status depart(struct timeline *timeline, const struct station *station) {
  TRY(timeline_go(timeline, &station->moment));
  return timeline_anchor(timeline, &station->moment);
}

static void arrive(struct timeline *timeline, struct station *station, bool *done) {
  timeline_remove_traps(timeline);
  *done = timeline->here.reason != STOP_EDGE;
  *station = (struct station){timeline->here, timeline_now(timeline)};
}

static enum status back_to(void *context, struct station *station, const uint64_t *pcs,
                           size_t count, bool *done) {
  struct timeline *timeline = context;
  TRY(depart(timeline, station));
  for (size_t i = 0; i < count; i++)
    TRY(timeline_add_trap(timeline, &(struct trap){TRAP_BREAK, pcs[i], .size = 0}));
  const struct stop *here = &timeline->here;
  do TRY(timeline_resume(timeline, BACKWARD));
  while (here->reason != STOP_EDGE &&
         (here->reason != STOP_BREAK || here->thread != station->stop.thread));
  arrive(timeline, station, done);
  return timeline_anchor(timeline, &station->moment);
}

static enum status back_one(void *context, struct station *station, bool *done) {
  struct timeline *timeline = context;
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
