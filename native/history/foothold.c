#include "history/foothold.h"

/* A run this short costs no more than a checkpoint in the middle of it would. */
#define STRIDE_SECONDS 0.004
/* How far back to go for a foothold where there is none. */
#define REACH_SECONDS 0.25

enum { SHRINK = 4, MAX_CANDIDATES = 64, LOOK_MILLISECONDS = 100, MAX_TWINS = 3 };

/* The last event that had ended `seconds` before `event` did. */
static uint64_t event_before(const struct timeline *timeline, uint64_t event, double seconds) {
  size_t found;
  PARTITION_POINT(found, event, timeline_seconds(timeline, found, event) >= seconds);
  return found ? found - 1 : 0;
}

struct reach reach_from(struct timeline *timeline, const struct moment *cursor, uint64_t floor,
                        const struct moment *later, bool may_jump) {
  uint64_t limit = event_before(timeline, cursor->event, REACH_SECONDS);
  /* The rest of an instruction's story tends to lie just before a store to it. */
  return (struct reach){floor, limit, *later, may_jump, later->touched || floor > limit};
}

bool trap_after_event(struct timeline *timeline, uint64_t event, struct trap *trap) {
  struct event_summary summary = trace_index_event(timeline->index, event);
  /* The second argument is in rsi, ecx or x1. */
  uint8_t argument = timeline->target->arch->id == ARCH_X86_64 ? 4 : 1;
  *trap = (struct trap){
      TRAP_HARD_BREAK, summary.pc,
      .filter = {FILTER_SUM_WITHIN, .base = 0, argument, 1, .low = summary.signature, 1}};
  return summary.returns && trace_index_event(timeline->index, event + 1).tid == summary.tid;
}

bool trap_soon_after(struct timeline *timeline, uint64_t event, uint64_t limit, struct trap *trap) {
  for (uint64_t next = event; next < limit && next - event < MAX_CANDIDATES; next++) {
    if (trace_index_event(timeline->index, next).prints) break;
    if (trap_after_event(timeline, next, trap)) return true;
  }
  return false;
}

/* Whether a later event, up to `until`, would stop at the same trap. */
static bool has_twin(struct timeline *timeline, uint64_t event, uint64_t until) {
  struct event_summary summary = trace_index_event(timeline->index, event);
  while (++event < until) {
    struct event_summary other = trace_index_event(timeline->index, event);
    if (other.returns && other.pc == summary.pc && other.signature == summary.signature)
      return true;
  }
  return false;
}

/* An event in [lowest, highest] after which the cursor's thread can be trapped, or 0. With `until`,
 * one with no twin before that. */
static uint64_t landmark(struct timeline *timeline, const struct moment *cursor, uint64_t lowest,
                         uint64_t highest, uint64_t until, struct trap *trap) {
  int32_t thread = cursor->thread ?: trace_index_event(timeline->index, cursor->event).tid;
  if (highest + 1 >= cursor->event) highest = cursor->event < 2 ? 0 : cursor->event - 2;
  for (uint64_t event = highest, tried = 0; event && event >= lowest && tried < MAX_CANDIDATES;
       event--) {
    if (trace_index_event(timeline->index, event).tid == thread &&
        trap_after_event(timeline, event, trap) && !has_twin(timeline, event, until))
      return event;
    tried += !trace_index_event(timeline->index, event).instant;
  }
  return 0;
}

static enum status keep_foothold(struct timeline *timeline, const struct moment *cursor) {
  struct moment now = timeline_now(timeline);
  timeline_remove_traps(timeline);
  if (!moment_earlier(&now, cursor)) return STATUS_OK;
  TRY(timeline_anchor(timeline, &now));
  timeline_keep(timeline, &now, ANCHOR_FOOTHOLD);
  return STATUS_OK;
}

const struct moment *foothold_near(struct timeline *timeline, const struct moment *cursor) {
  const struct moment *anchor = timeline_anchor_before(timeline, cursor);
  return anchor && timeline->index && timeline->target->slow_backward &&
                 timeline_seconds(timeline, anchor->event, cursor->event) < NEAR_SECONDS &&
                 !timeline_last_output(timeline, anchor->event, cursor->event)
             ? anchor
             : NULL;
}

static enum status go_home(struct timeline *timeline) {
  timeline->been_home = true;
  TRY(timeline_jump(timeline, 0));
  struct moment home = timeline_now(timeline);
  TRY(timeline_anchor(timeline, &home));
  timeline_keep(timeline, &home, ANCHOR_HOME);
  return STATUS_OK;
}

static enum status run_back_for(struct timeline *timeline, const struct moment *cursor,
                                const struct moment *from, uint64_t lowest, uint64_t highest) {
  struct trap trap;
  uint64_t event = landmark(timeline, cursor, lowest, highest, from->event, &trap);
  if (!event) return STATUS_OK;
  TRY(timeline_go(timeline, from));
  TRY(timeline_add_trap(timeline, &trap));
  /* A buffered call has no event, and so may be a twin after all. */
  event = timeline_event_after(timeline, event);
  for (unsigned i = 0; i < MAX_TWINS && timeline->here.event > event; i++)
    TRY(timeline_resume(timeline, BACKWARD));
  return keep_foothold(timeline, cursor);
}

/* Makes the first anchor that is near enough. */
static enum status come_near(struct timeline *timeline, const struct moment *cursor,
                             struct reach *reach) {
  if (!timeline->been_home) TRY(go_home(timeline));
  if (foothold_near(timeline, cursor) || cursor->event <= reach->limit) return STATUS_OK;
  uint64_t wanted = reach->floor > reach->limit ? reach->floor - 1 : reach->limit;
  uint64_t output = timeline_last_output(timeline, wanted, cursor->event);
  bool far = timeline_seconds(timeline, cursor->event, reach->later.event) > FAR_SECONDS;
  if (!cursor->thread && far && reach->may_jump) {
    reach->may_jump = false;
    TRY(timeline_jump(timeline, output ?: wanted ?: 1));
    return keep_foothold(timeline, cursor);
  }
  /* Output between a question and its first store is common, and takes a run back to cross. */
  if (!reach->may_run_back || (!cursor->thread && far) || (output && !reach->later.touched))
    return STATUS_OK;
  reach->may_run_back = false;
  if (!output)
    output = timeline_last_output(
        timeline, wanted - (wanted > MAX_CANDIDATES ? MAX_CANDIDATES : wanted), wanted);
  return run_back_for(timeline, cursor, cursor->thread ? cursor : &reach->later, output,
                      output > wanted ? output : wanted);
}

/* Runs most of the way from an anchor to the cursor, and makes another there. */
static enum status stride(struct timeline *timeline, struct moment from,
                          const struct moment *cursor, uint64_t floor, bool *moved) {
  double distance = timeline_seconds(timeline, from.event - 1, cursor->event);
  uint64_t wanted = event_before(timeline, cursor->event, distance / SHRINK);
  if (floor > wanted) wanted = floor - 1;
  struct trap trap;
  uint64_t event = landmark(timeline, cursor, from.event, wanted, 0, &trap);
  *moved = event && timeline_seconds(timeline, from.event - 1, event) > STRIDE_SECONDS;
  if (!*moved) return STATUS_OK;
  TRY(timeline_go(timeline, &from));
  TRY(timeline_add_trap(timeline, &trap));
  enum status status = STATUS_OK;
  timeline->target->patience = LOOK_MILLISECONDS;
  const struct stop *here = &timeline->here;
  while (status == STATUS_OK && here->event <= event && here->reason != STOP_EDGE) {
    /* A look can find the call about to return, and resuming would step over the trap. */
    bool returning = here->reason == STOP_ARRIVED && here->registers.pc == trap.address;
    status = returning ? timeline_step(timeline, FORWARD) : timeline_resume(timeline, FORWARD);
  }
  timeline->target->patience = 0;
  return status == STATUS_OK ? keep_foothold(timeline, cursor) : status;
}

enum status foothold_for(struct timeline *timeline, const struct moment *cursor,
                         struct reach *reach, struct moment *foothold, bool *found) {
  *found = false;
  if (!timeline->index || !timeline->target->slow_backward) return STATUS_OK;
  if (!foothold_near(timeline, cursor)) TRY(come_near(timeline, cursor, reach));
  for (bool moved = true; moved;) {
    const struct moment *anchor = foothold_near(timeline, cursor);
    if (!anchor || (*found && anchor->event <= foothold->event)) break;
    *foothold = *anchor;
    *found = true;
    /* Far from the question a store is no likelier to be near, but start-up is best left out. */
    if (cursor->event <= reach->limit && timeline_anchor_before(timeline, foothold)) break;
    TRY(stride(timeline, *foothold, cursor, reach->floor, &moved));
  }
  return STATUS_OK;
}
