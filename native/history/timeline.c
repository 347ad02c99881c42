#include "history/timeline.h"

#include "clock.h"
#include <limits.h>
#include <stdio.h>

enum { KEPT_FOOTHOLDS = 8, RECENT_ANCHORS = 8, HOT_MILLISECONDS = 60 };
/* Anchors that are closer than this in the recording can stand in for each other. */
#define SPACING_SECONDS 0.25

#define EACH_ANCHOR(each, timeline)                                                                \
  for (struct anchor * (each) = (timeline)->anchors;                                               \
       (each) < (timeline)->anchors + TIMELINE_ANCHORS; (each)++)

enum status timeline_fail(struct timeline *timeline, const char *why) {
  snprintf(timeline->target->failure, sizeof timeline->target->failure, "%s", why);
  return STATUS_FAILED;
}

static enum status moved(struct timeline *timeline, enum status status) {
  timeline->astray = status != STATUS_OK;
  return status;
}

enum status timeline_begin(struct timeline *timeline, int32_t thread) {
  struct target *target = timeline->target;
  timeline->watch_limit = MAX_WATCHES;
  timeline->echoed = false;
  return moved(timeline, target->operations->acquire(target, thread, &timeline->here));
}

enum status timeline_lend(struct timeline *timeline) {
  return timeline->target->operations->lend(timeline->target);
}

enum status timeline_resume(struct timeline *timeline, enum direction direction) {
  struct target *target = timeline->target;
  double start = wall_seconds();
  uint64_t from = timeline->here.event;
  enum status status = target->operations->resume(target, direction, &timeline->here);
  timeline->echoed |= timeline_last_output(timeline, from, timeline->here.event) != 0;
  timeline->run_seconds += wall_seconds() - start;
  return moved(timeline, status);
}

enum status timeline_step(struct timeline *timeline, enum direction direction) {
  struct target *target = timeline->target;
  return moved(timeline, target->operations->step(target, direction, &timeline->here));
}

enum status timeline_add_trap(struct timeline *timeline, const struct trap *trap) {
  return timeline->target->operations->add_trap(timeline->target, trap);
}

/* rr goes back by replaying from a checkpoint, and silently leaves out a breakpoint whose library
 * was loaded after that. It then misses it, or hangs on meeting it in a second attempt. But it sets
 * them all again after any hit, so give it one, that is never reported, just after the loading. */
enum status timeline_add_breakpoint_behind(struct timeline *timeline, const struct trap *trap) {
  TRY(timeline_add_trap(timeline, trap));
  const struct stop *here = &timeline->here;
  struct mapping mapping;
  struct stretch loading;
  if (!timeline->index || !timeline->target->slow_backward ||
      !trace_index_mapping(timeline->index, here->thread, here->event, trap->address, &mapping) ||
      !trace_index_stretch(timeline->index, here->thread, here->event, mapping.cell, &loading))
    return STATUS_OK;
  struct event_summary summary = trace_index_event(timeline->index, loading.begin);
  struct trap never = {TRAP_BREAK, summary.pc, .filter = {FILTER_SUM_WITHIN, .extent = 0}};
  return summary.returns ? timeline_add_trap(timeline, &never) : STATUS_OK;
}

void timeline_remove_trap(struct timeline *timeline, const struct trap *trap) {
  timeline->target->operations->remove_trap(timeline->target, trap);
}

void timeline_remove_traps(struct timeline *timeline) {
  timeline->target->operations->remove_traps(timeline->target);
}

struct moment timeline_now(const struct timeline *timeline) {
  struct moment now = moment_at(timeline->target->arch, &timeline->here, NULL);
  now.at_end = timeline->here.reason == STOP_EDGE;
  return now;
}

double timeline_seconds(const struct timeline *timeline, uint64_t from, uint64_t to) {
  if (!timeline->index) return 0;
  return trace_index_seconds(timeline->index, to) - trace_index_seconds(timeline->index, from);
}

uint64_t timeline_event_after(const struct timeline *timeline, uint64_t event) {
  do event++;
  while (timeline->index && trace_index_event(timeline->index, event).instant);
  return event;
}

uint64_t timeline_last_output(const struct timeline *timeline, uint64_t from, uint64_t to) {
  while (timeline->index && timeline->target->slow_backward && to-- > from)
    if (trace_index_event(timeline->index, to).prints) return to;
  return 0;
}

static struct anchor *anchor_at(struct timeline *timeline, const struct moment *moment) {
  EACH_ANCHOR(anchor, timeline) {
    if (!anchor->checkpoint || moment_order(&anchor->moment, moment) != SAME) continue;
    anchor->used = ++timeline->clock;
    return anchor;
  }
  return NULL;
}

static void drop(struct timeline *timeline, struct anchor *anchor) {
  if (anchor->checkpoint)
    timeline->target->operations->discard(timeline->target, anchor->checkpoint);
  *anchor = (struct anchor){0};
}

/* The anchor closest to `moment` on one side of it, or NULL. */
static struct anchor *nearest(struct timeline *timeline, const struct moment *moment,
                              enum order side) {
  struct anchor *best = NULL;
  EACH_ANCHOR(anchor, timeline) {
    if (anchor->checkpoint && moment_order(&anchor->moment, moment) == side &&
        (!best || moment_order(&best->moment, &anchor->moment) == side))
      best = anchor;
  }
  return best;
}

/* How much replaying an anchor saves, in whole spacings. Those used last are still at work. */
static unsigned worth(struct timeline *timeline, const struct anchor *anchor) {
  if (!anchor->checkpoint) return 0;
  unsigned fresher = 0;
  EACH_ANCHOR(other, timeline) { fresher += other->used > anchor->used; }
  if (fresher < RECENT_ANCHORS || anchor->pinned || anchor->role == ANCHOR_HOME) return UINT_MAX;
  const struct anchor *before = nearest(timeline, &anchor->moment, EARLIER);
  double seconds =
      timeline_seconds(timeline, before ? before->moment.event : 0, anchor->moment.event);
  return seconds > 0 ? (unsigned)(seconds / SPACING_SECONDS) : 0;
}

enum status timeline_anchor(struct timeline *timeline, const struct moment *moment) {
  if (anchor_at(timeline, moment)) return STATUS_OK;
  struct anchor *slot = timeline->anchors;
  unsigned least = UINT_MAX;
  EACH_ANCHOR(anchor, timeline) {
    unsigned its = worth(timeline, anchor);
    if (its > least || (its == least && anchor->used > slot->used)) continue;
    slot = anchor;
    least = its;
  }
  drop(timeline, slot);
  *slot = (struct anchor){.moment = *moment, .used = ++timeline->clock};
  unsigned mark = timeline->mark_count++ % TIMELINE_MARKS;
  timeline->marked[mark].event = moment->event;
  timeline->marked[mark].ticks = moment->ticks;
  double start = wall_seconds();
  enum status status = timeline->target->operations->save(timeline->target, &slot->checkpoint);
  timeline->save_seconds = wall_seconds() - start;
  timeline->run_seconds = 0;
  return status;
}

enum status timeline_anchor_if_it_pays(struct timeline *timeline, const struct moment *moment) {
  bool pays = timeline->target->slow_backward && timeline->run_seconds > 4 * timeline->save_seconds;
  /* rr puts two checkpoints of one tick in order by single-stepping, perhaps through a whole copy.
   */
  for (unsigned i = 0; i < TIMELINE_MARKS; i++)
    pays &=
        timeline->marked[i].event != moment->event || timeline->marked[i].ticks != moment->ticks;
  return pays ? timeline_anchor(timeline, moment) : STATUS_OK;
}

void timeline_pin(struct timeline *timeline, const struct moment *moment) {
  struct anchor *chosen = anchor_at(timeline, moment);
  EACH_ANCHOR(anchor, timeline) { anchor->pinned = anchor == chosen; }
}

void timeline_keep(struct timeline *timeline, const struct moment *moment, enum anchor_role role) {
  struct anchor *anchor = anchor_at(timeline, moment);
  if (anchor && anchor->role < role) anchor->role = role;
}

void timeline_drop_anchors(struct timeline *timeline, bool all, const struct moment *keep,
                           size_t count) {
  EACH_ANCHOR(anchor, timeline) {
    unsigned fresher = 0;
    EACH_ANCHOR(other, timeline) {
      fresher += other->role == ANCHOR_FOOTHOLD && other->used > anchor->used;
    }
    bool kept = anchor->pinned || anchor->role == ANCHOR_HOME ||
                (anchor->role == ANCHOR_FOOTHOLD && fresher < KEPT_FOOTHOLDS);
    for (size_t i = 0; i < count; i++) kept |= moment_order(&anchor->moment, &keep[i]) == SAME;
    if (all || !kept) drop(timeline, anchor);
  }
  timeline->been_home &= !all;
}

static enum status restore(struct timeline *timeline, struct anchor *anchor) {
  struct target *target = timeline->target;
  anchor->used = ++timeline->clock;
  timeline->run_seconds = 0;
  /* From within its own tick, rr would single-step to a checkpoint, perhaps through a whole copy.
   */
  if (target->slow_backward && stop_order(&timeline->here, &anchor->moment) == UNORDERED)
    TRY(timeline_jump(timeline, 0));
  enum status status = target->operations->restore(target, anchor->checkpoint, &timeline->here);
  /* The user may have deleted it. */
  if (status == STATUS_FAILED) {
    *anchor = (struct anchor){0};
    moved(timeline, target->operations->acquire(target, timeline->here.thread, &timeline->here));
    return status;
  }
  /* A checkpoint remembers the thread that last ran, which need not be the one selected. */
  if (status == STATUS_OK && timeline->here.thread != anchor->moment.thread)
    status = target->operations->acquire(target, anchor->moment.thread, &timeline->here);
  return moved(timeline, status);
}

const struct moment *timeline_anchor_before(struct timeline *timeline,
                                            const struct moment *moment) {
  struct anchor *anchor = nearest(timeline, moment, EARLIER);
  /* The end of one store can be the start of the next. */
  if (anchor && anchor->moment.pc == moment->pc && anchor->moment.ticks == moment->ticks)
    anchor = nearest(timeline, &anchor->moment, EARLIER);
  return anchor ? &anchor->moment : NULL;
}

bool timeline_just_past(struct timeline *timeline, const struct moment *moment) {
  struct stop before = timeline->here;
  struct insn insn;
  before.event -= timeline->target->counts_steps;
  if (stop_order(&before, moment) != UNORDERED || !code_insn_at(timeline->code, moment->pc, &insn))
    return false;
  bool repeating = insn.counter != REGISTER_NONE && before.registers.pc == moment->pc;
  if (!repeating && before.registers.pc != moment->pc + insn.size) return false;
  insn_undo(timeline->target->arch, &insn, &before.registers);
  return moment_is(moment, &before);
}

bool timeline_just_returned(const struct timeline *timeline) {
  if (!timeline->index || !timeline->target->slow_backward) return false;
  struct event_summary last = {.instant = true};
  for (uint64_t event = timeline->here.event; last.instant && event--;)
    last = trace_index_event(timeline->index, event);
  return last.returns && last.pc == timeline->here.registers.pc;
}

bool timeline_in_recorder(const struct timeline *timeline, const struct moment *moment) {
  struct mapping mapping;
  return timeline->index &&
         trace_index_mapping(timeline->index, moment->thread, moment->event, moment->pc,
                             &mapping) &&
         mapping.file && strstr(mapping.file, "librrpreload");
}

struct trap timeline_trap_for(const struct moment *moment) {
  if (moment->repeating) return (struct trap){TRAP_WATCH, moment->touched, .size = 1};
  struct trap_filter filter = {FILTER_DIGEST, .low = moment->digest, .mask = moment->mask};
  return (struct trap){TRAP_HARD_BREAK, moment->pc, .filter = filter};
}

enum status timeline_approach(struct timeline *timeline, const struct moment *moment) {
  struct moment lead = {.event = moment->lead.event, .ticks = moment->lead.ticks};
  if (!moment->lead.address || stop_order(&timeline->here, &lead) != EARLIER) return STATUS_OK;
  struct trap trap = {TRAP_WATCH, moment->lead.address, .size = 1};
  TRY(timeline_add_trap(timeline, &trap));
  while (stop_order(&timeline->here, &lead) == EARLIER && timeline->here.reason != STOP_EDGE)
    TRY(timeline_resume(timeline, FORWARD));
  timeline_remove_trap(timeline, &trap);
  return STATUS_OK;
}

/* In the code that makes a buffered call, rr's step back can go much too far. So stay just past the
 * instruction, and give the registers that it had. */
static enum status settle_just_past(struct timeline *timeline, const struct moment *moment) {
  struct insn insn;
  do TRY(timeline_resume(timeline, FORWARD));
  while (!timeline_just_past(timeline, moment) && timeline->here.reason != STOP_EDGE &&
         stop_order(&timeline->here, moment) != LATER);
  if (!timeline_just_past(timeline, moment) || !code_insn_at(timeline->code, moment->pc, &insn))
    return timeline_fail(timeline, "the replay did not come back to a moment that it had shown");
  insn_undo(timeline->target->arch, &insn, &timeline->here.registers);
  timeline_remove_traps(timeline);
  return STATUS_OK;
}

static enum status run_to(struct timeline *timeline, const struct moment *moment,
                          enum direction direction) {
  if (direction == FORWARD) TRY(timeline_approach(timeline, moment));
  if (moment_is(moment, &timeline->here)) return STATUS_OK;
  struct trap trap = timeline_trap_for(moment);
  /* Going back, rr can run past a breakpoint that has a condition. */
  if (direction == BACKWARD && moment->touched && timeline->target->slow_backward)
    trap = (struct trap){TRAP_WATCH, moment->touched, .size = 1};
  if (!moment->at_end) TRY(timeline_add_trap(timeline, &trap));
  for (;;) {
    /* A breakpoint on hot code is slower than running past the access and stepping back. */
    bool may_watch = direction == FORWARD && moment->touched && trap.kind != TRAP_WATCH;
    timeline->target->patience = may_watch ? HOT_MILLISECONDS : 0;
    enum status status = timeline_resume(timeline, direction);
    timeline->target->patience = 0;
    TRY(status);
    if (may_watch && timeline->here.reason == STOP_ARRIVED) {
      timeline_remove_traps(timeline);
      trap = (struct trap){TRAP_WATCH, moment->touched, .size = 1};
      TRY(timeline_add_trap(timeline, &trap));
    }
    if (trap.kind == TRAP_WATCH && direction == FORWARD && timeline_just_past(timeline, moment)) {
      TRY(timeline_step(timeline, BACKWARD));
      if (!moment_is(moment, &timeline->here)) return settle_just_past(timeline, moment);
    }
    bool edge = timeline->here.reason == STOP_EDGE;
    if (moment->at_end ? edge : moment_is(moment, &timeline->here)) break;
    if (edge || stop_order(&timeline->here, moment) == (direction == FORWARD ? LATER : EARLIER))
      return timeline_fail(timeline, "the replay did not come back to a moment that it had shown");
  }
  timeline_remove_traps(timeline);
  return timeline_anchor_if_it_pays(timeline, moment);
}

enum status timeline_go(struct timeline *timeline, const struct moment *moment) {
  timeline_remove_traps(timeline);
  if (!timeline->astray && moment_is(moment, &timeline->here)) return STATUS_OK;
  struct anchor *exact = anchor_at(timeline, moment);
  if (exact) {
    enum status status = restore(timeline, exact);
    if (status != STATUS_FAILED) return status;
  }

  /* Going forward is far cheaper than going back, unless the way is long. */
  struct anchor *earlier = nearest(timeline, moment, EARLIER);
  struct anchor *later = nearest(timeline, moment, LATER);
  if (earlier && later && earlier->moment.run != moment->run &&
      timeline_seconds(timeline, earlier->moment.event, moment->event) >
          NEAR_SECONDS + timeline_seconds(timeline, moment->event, later->moment.event))
    earlier = NULL;
  if (earlier && later && timeline_last_output(timeline, earlier->moment.event, moment->event))
    earlier = NULL;
  struct anchor *start = earlier ? earlier : later;
  enum order side = earlier ? EARLIER : LATER;
  enum order now = timeline->astray ? UNORDERED : stop_order(&timeline->here, moment);
  if (!start) {
    side = now == UNORDERED ? LATER : now;
  } else if (now != side || stop_order(&timeline->here, &start->moment) == side) {
    enum status status = restore(timeline, start);
    if (!start->checkpoint) return timeline_go(timeline, moment);
    TRY(status);
  }
  bool forward = side == EARLIER || moment->at_end;
  enum status status = run_to(timeline, moment, forward ? FORWARD : BACKWARD);
  /* Now and then rr runs past a hardware breakpoint. */
  if (status != STATUS_FAILED || !forward || timeline->astray) return status;
  timeline_remove_traps(timeline);
  return run_to(timeline, moment, BACKWARD);
}

enum status timeline_jump(struct timeline *timeline, uint64_t event) {
  struct target *target = timeline->target;
  timeline->echoed |= timeline_last_output(timeline, 0, event + 1) != 0;
  return moved(timeline, target->operations->seek(target, event, &timeline->here));
}

enum status timeline_seek(struct timeline *timeline, uint64_t event, const struct moment *limit) {
  TRY(timeline_jump(timeline, event ?: 1));
  /* Once it has had a Ctrl-C, rr cuts every later jump short. */
  struct moment landed = timeline_now(timeline);
  if (landed.event > event && moment_earlier(&landed, limit))
    return timeline_anchor(timeline, &landed);
  return timeline_go(timeline, limit);
}

enum status timeline_go_after(struct timeline *timeline, uint64_t event,
                              const struct moment *limit) {
  struct anchor *near = NULL;
  EACH_ANCHOR(anchor, timeline) {
    if (anchor->checkpoint && anchor->moment.event > event &&
        moment_earlier(&anchor->moment, near ? &near->moment : limit))
      near = anchor;
  }
  struct moment fallback = near ? near->moment : *limit;
  bool far = timeline_seconds(timeline, event, fallback.event) > FAR_SECONDS;
  return far ? timeline_seek(timeline, event, &fallback) : timeline_go(timeline, &fallback);
}
