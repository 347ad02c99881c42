/* Moves the target, knows where it is, and owns every checkpoint that we make. */
#ifndef JITSRC_HISTORY_TIMELINE_H
#define JITSRC_HISTORY_TIMELINE_H

#include "copy/code.h"
#include "history/moment.h"
#include "trace/index.h"

enum { TIMELINE_ANCHORS = 24, TIMELINE_MARKS = 64, MAX_WATCHES = 4 };

/* Which anchors outlast a command, besides those of its answer. */
enum anchor_role { ANCHOR_PASSING, ANCHOR_FOOTHOLD, ANCHOR_HOME };

struct anchor {
  struct moment moment;
  uint64_t checkpoint; /* 0 if the slot is free. */
  uint64_t used;
  bool pinned;
  uint8_t role;
};

struct timeline {
  struct target *target;
  struct code *code;
  struct trace_index *index; /* NULL if the trace cannot be read. */
  struct stop here;
  bool been_home;
  bool echoed; /* The recorder may have repeated some of the program's output. */
  bool astray; /* A move was cut short, and `here` is stale. */
  struct anchor anchors[TIMELINE_ANCHORS];
  struct {
    uint64_t event, ticks;
  } marked[TIMELINE_MARKS]; /* The ticks in which checkpoints were lately made. */
  unsigned mark_count;
  double run_seconds;  /* Spent running since the target was last at a checkpoint. */
  double save_seconds; /* What the last checkpoint took. */
  uint64_t clock;
  uint32_t runs;
  unsigned watch_limit; /* Debug registers that have not yet been found missing. */
};

/* A command starts with `begin`, and calls `lend` before gdb next looks at the target. */
enum status timeline_begin(struct timeline *timeline, int32_t thread);
enum status timeline_lend(struct timeline *timeline);

enum status timeline_resume(struct timeline *timeline, enum direction direction);
enum status timeline_step(struct timeline *timeline, enum direction direction);
enum status timeline_add_trap(struct timeline *timeline, const struct trap *trap);
/* The same for a TRAP_BREAK that is to be run back to. */
enum status timeline_add_breakpoint_behind(struct timeline *timeline, const struct trap *trap);
void timeline_remove_trap(struct timeline *timeline, const struct trap *trap);
void timeline_remove_traps(struct timeline *timeline);

struct moment timeline_now(const struct timeline *timeline);

/* Makes the present `moment` cheap to come back to. The anchor that saves least makes way for it.
 */
enum status timeline_anchor(struct timeline *timeline, const struct moment *moment);
/* The same, but only if it took long to get here, and an anchor would cost little. */
enum status timeline_anchor_if_it_pays(struct timeline *timeline, const struct moment *moment);
/* Keeps the anchor at `moment`, and no other, from making way. */
void timeline_pin(struct timeline *timeline, const struct moment *moment);
void timeline_keep(struct timeline *timeline, const struct moment *moment, enum anchor_role role);
/* The moment of the latest anchor that is surely before `moment`, or NULL. */
const struct moment *timeline_anchor_before(struct timeline *timeline, const struct moment *moment);
/* Deletes the checkpoints: all, or all but the pinned one, those at `keep` and a few footholds. */
void timeline_drop_anchors(struct timeline *timeline, bool all, const struct moment *keep,
                           size_t count);

/* A trap that stops at `moment`, or going forward just past it, among other places. */
struct trap timeline_trap_for(const struct moment *moment);
/* Whether the instruction that has just run is the one that `moment` stands before. */
bool timeline_just_past(struct timeline *timeline, const struct moment *moment);

/* Whether a system call has just returned. That is where rr reports the kernel's writes. */
bool timeline_just_returned(const struct timeline *timeline);

/* Whether a moment is in rr's own library, which makes buffered calls. Going back from there can
 * go much too far, or kill rr. */
bool timeline_in_recorder(const struct timeline *timeline, const struct moment *moment);

/* Each of these removes every trap. */
enum status timeline_go(struct timeline *timeline, const struct moment *moment);
/* Forward from here to the lead of `moment`, if it has one that lies ahead. */
enum status timeline_approach(struct timeline *timeline, const struct moment *moment);
/* To the first moment after `event` that the target can jump to; see its `seek`. */
enum status timeline_jump(struct timeline *timeline, uint64_t event);
/* The same, or else to `limit`, which is after it. */
enum status timeline_seek(struct timeline *timeline, uint64_t event, const struct moment *limit);
/* The same if the jump pays, else to `limit` or to an anchor between the two. */
enum status timeline_go_after(struct timeline *timeline, uint64_t event,
                              const struct moment *limit);

/* The event of a stop that comes straight after `event`. */
uint64_t timeline_event_after(const struct timeline *timeline, uint64_t event);

/* What replaying from one event to another costs, by the recording's own clock; 0 if unknown. */
double timeline_seconds(const struct timeline *timeline, uint64_t from, uint64_t to);

/* The last event in [from, to) that wrote output, which a forward run would repeat; or 0. */
uint64_t timeline_last_output(const struct timeline *timeline, uint64_t from, uint64_t to);

/* A stretch of recording that is worth a jump, which costs about as much as replaying this. */
#define FAR_SECONDS 0.05
/* Running forward from an anchor this far back costs less than running back at all: rr starts that
 * from a checkpoint of its own, and goes over the ground two or three times. */
#define NEAR_SECONDS 1.5

enum status timeline_fail(struct timeline *timeline, const char *why);

#endif
