/* Finds the last write to a range: from what is remembered, by a scan, or by running back. */
#include "history/kernel.h"
#include "history/quiet.h"
#include "history/scan.h"

/* Stops at a leg's first system call that turn out to be other calls of the same routine. */
enum { MAX_FALSE_BOUNDS = 3 };
/* Runs back that end at a neighbour's store, before the neighbours are left out. */
enum { MAX_WIDE_RUNS = 3 };

struct hunt {
  struct history *history;
  struct range range;
  const struct leg *leg;
  struct moment start;        /* Where each run back begins. */
  const struct moment *floor; /* May be NULL. */
  unsigned wide_runs;
  bool in_passes;
  bool exact;      /* Only a run back that watches the range alone will do. */
  bool widened;    /* The range has been given its neighbours. */
  bool fell_short; /* The target is shortly before an access that has not been seen. */
  bool hit_edge;   /* Of the recording, or the floor. */
};

/* Makes the store at the present stop into a write, and leaves the target just after it. */
static enum status capture(struct history *history, const struct insn *insn, enum write_kind kind,
                           struct range written, struct write **found) {
  struct timeline *timeline = &history->timeline;
  struct write *write;
  TRY(history_new_write(history, &timeline->here, insn, kind, written, &write));
  write->masked = insn && insn->store.masked;
  enum status status = timeline_anchor(timeline, &write->at);
  if (status == STATUS_OK) status = timeline_step(timeline, FORWARD);
  if (status != STATUS_OK) {
    write_destroy(write);
    return status;
  }
  read_loosely(history->code.memory, write->address, write_after(write), write->size);
  *found = write;
  return STATUS_OK;
}

/* Whether an access at the present stop can have been to a watched word. */
static bool is_near_view(const struct hunt *hunt, const struct operand *access) {
  uint64_t address;
  if (!operand_address(hunt->history->code.arch, access, &hunt->history->timeline.here.registers,
                       &address))
    return access->size;
  for (unsigned i = 0; i < hunt->leg->views.count; i++)
    if (address + INSN_MAX_ACCESS - hunt->leg->views.addresses[i] < 2 * INSN_MAX_ACCESS)
      return true;
  return false;
}

/* Looks at the access that a watchpoint has stopped before. `rearm` says to set the traps anew. */
static enum status examine(struct hunt *hunt, struct write **found, bool *rearm) {
  struct history *history = hunt->history;
  struct timeline *timeline = &history->timeline;
  const struct stop *here = &timeline->here;
  struct insn insn;
  bool decoded = code_insn_at(&history->code, here->registers.pc, &insn);
  if (decoded && insn.flow == FLOW_SYSCALL) {
    bool indexed = timeline->index && !hunt->leg->hidden_call;
    *rearm = !indexed;
    return indexed ? STATUS_OK : kernel_examine(history, hunt->range, found);
  }

  /* rr does the work of some buffered calls itself, and reports that at a later instruction. */
  const char *hidden = hunt->leg->hidden_call;
  bool elsewhere = decoded && !is_near_view(hunt, &insn.load) && !is_near_view(hunt, &insn.store);
  if (hidden && here->event <= hunt->leg->hidden_event + 1 && elsewhere) {
    *rearm = true;
    return kernel_examine_hidden(history, hunt->range, hidden, found);
  }

  /* In the code that makes a buffered call, rr can stop well before the access. */
  hunt->fell_short =
      elsewhere && hunt->widened && trace_index_event(timeline->index, here->event).flushes;
  if (hunt->fell_short) return STATUS_OK;

  uint64_t address;
  struct range written;
  if (decoded && operand_address(history->code.arch, &insn.store, &here->registers, &address)) {
    if (views_store(history, &hunt->leg->views, hunt->range, here, address, insn.store.size,
                    &written))
      return capture(history, &insn, WRITE_STORE, written, found);
    /* An instruction that saves the processor's state stores more than capstone says. */
    if (insn_lane(&insn, PLACE_MEMORY, 0) || insn.flow == FLOW_CALL) return STATUS_OK;
  } else if (decoded && insn.operation && !insn.store.size) {
    *rearm = history_note_load(history, &insn);
    return STATUS_OK;
  }

  /* It cannot be told from the instruction, so see whether the bytes change. */
  written = hunt->range;
  written.address = hunt->leg->views.addresses[0];
  struct write *write;
  TRY(capture(history, NULL, WRITE_OPAQUE, written, &write));
  struct moment at = write->at;
  if (memcmp(write_before(write) + MARGIN, write_after(write), write->size) != 0) {
    *found = write;
    return STATUS_OK;
  }
  write_destroy(write);
  *rearm = true;
  return timeline_go(timeline, &at);
}

/* A breakpoint in a module's code, at a floor. */
static bool trap_near_floor(struct history *history, const struct moment *floor,
                            struct trap *trap) {
  bool any = floor->thread ? !floor->repeating && code_function(&history->code, floor->pc)
                           : history->timeline.target->slow_backward &&
                                 trap_after_event(&history->timeline, floor->event, trap);
  if (floor->thread) *trap = timeline_trap_for(floor);
  trap->kind = TRAP_BREAK;
  return any;
}

static bool is_at_floor(const struct hunt *hunt, const struct trap *trap) {
  const struct timeline *timeline = &hunt->history->timeline;
  const struct stop *here = &timeline->here;
  if (stop_order(here, hunt->floor) == EARLIER || moment_is(hunt->floor, here)) return true;
  return !hunt->floor->thread && here->registers.pc == trap->address &&
         here->event == timeline_event_after(timeline, hunt->floor->event);
}

/* Runs back from `from` to the last store that the traps see. `found` is the caller's to free. */
static enum status run_back(struct hunt *hunt, const struct moment *from, struct trap *traps,
                            unsigned count, struct write **found) {
  struct history *history = hunt->history;
  struct timeline *timeline = &history->timeline;
  const struct stretch *first = &hunt->leg->first;
  TRY(timeline_go(timeline, from));

  /* rr must be told where to give up. */
  struct trap bound = {0};
  bool bounded = timeline->index && timeline->target->slow_backward &&
                 trap_after_event(timeline, first->begin, &bound);
  bound.kind = TRAP_BREAK;
  struct trap floor = {0};
  bool floored = hunt->floor && hunt->floor->event > first->begin && timeline->index &&
                 trap_near_floor(history, hunt->floor, &floor);
  unsigned false_bounds = 0;
  bool rearm = true;
  for (*found = NULL; !*found && !hunt->fell_short;) {
    if (rearm) {
      timeline_remove_traps(timeline);
      TRY(views_watch(history, traps, count, true, 0));
      if (bounded) timeline_add_breakpoint_behind(timeline, &bound);
      if (floored) timeline_add_breakpoint_behind(timeline, &floor);
      rearm = false;
    }
    TRY(timeline_resume(timeline, BACKWARD));
    const struct stop *here = &timeline->here;
    if (here->event <= first->begin) break;
    if (here->reason == STOP_EDGE || (floored && is_at_floor(hunt, &floor))) {
      hunt->hit_edge = true;
      break;
    }
    if (here->reason == STOP_BREAK && here->event == timeline_event_after(timeline, first->begin))
      break;
    if (here->reason == STOP_BREAK && ++false_bounds == MAX_FALSE_BOUNDS) {
      timeline_remove_trap(timeline, &bound);
      bounded = false;
    }
    if (here->reason == STOP_WATCH) TRY(examine(hunt, found, &rearm));
  }
  timeline_remove_traps(timeline);
  return STATUS_OK;
}

/* Keeps the later of two stores in `latest`. `other` was found by `traps`. */
static enum status keep_later(struct hunt *hunt, struct write **latest, struct write *other,
                              struct trap *traps, unsigned count) {
  enum order order = !*latest ? EARLIER : moment_order(&(*latest)->at, &other->at);
  enum status status = STATUS_OK;
  if (order == UNORDERED) {
    struct write *again = NULL;
    status = run_back(hunt, &(*latest)->at, traps, count, &again);
    order = again && moment_order(&again->at, &other->at) == SAME ? LATER : EARLIER;
    write_destroy(again);
  }
  write_destroy(order == EARLIER ? *latest : other);
  if (order == EARLIER) *latest = other;
  return status;
}

/* When debug registers run short, it takes a pass for each handful. */
static enum status run_back_in_passes(struct hunt *hunt, struct write **latest) {
  struct timeline *timeline = &hunt->history->timeline;
  struct trap traps[MAX_COVER];
  unsigned count = 0, done = 0;
  do {
    if (!timeline->watch_limit) return STATUS_NO_REGISTERS;
    if (!done)
      count = views_cover(hunt->history, &hunt->leg->views, hunt->range.cells.size,
                          timeline->watch_limit, traps);
    unsigned handful = count - done < timeline->watch_limit ? count - done : timeline->watch_limit;
    unsigned limit = timeline->watch_limit;
    struct write *found = NULL;
    enum status status = run_back(hunt, &hunt->start, traps + done, handful, &found);
    if (status == STATUS_NO_REGISTERS && timeline->watch_limit < limit) continue;
    TRY(status);
    if (found) TRY(keep_later(hunt, latest, found, traps + done, handful));
    done += handful;
    hunt->in_passes |= handful < count;
  } while (done < count && !hunt->fell_short);
  return STATUS_OK;
}

/* Goes forward over the rest of the event in which a run back fell short. */
static enum status scan_flush(struct hunt *hunt, const struct moment *before,
                              const struct moment *cursor) {
  struct history *history = hunt->history;
  if (hunt->in_passes) return STATUS_OK;
  struct moment from = timeline_now(&history->timeline), end = moment_ending(from.event);
  bool done, same_event = cursor->event == from.event;
  timeline_remove_traps(&history->timeline);
  TRY(timeline_anchor(&history->timeline, &from));
  TRY(history_scan(history, hunt->range, &hunt->leg->views, hunt->leg->first.begin, &from,
                   same_event ? cursor : &end, before, &done));
  struct span rest = {hunt->range.cells, end, .to = *cursor};
  return done && !same_event ? spans_add(&history->spans, &rest) : STATUS_OK;
}

/* Runs back from `cursor`, and remembers what that shows. */
static enum status search_backward(struct hunt *hunt, const struct moment *before,
                                   struct moment cursor, struct write **result) {
  struct history *history = hunt->history;
  struct timeline *timeline = &history->timeline;
  hunt->start = cursor;
  if (!cursor.thread) {
    TRY(history->skip_protected ? timeline_go_after(timeline, cursor.event, before)
                                : timeline_go(timeline, before));
    hunt->start = timeline_now(timeline);
    TRY(timeline_anchor(timeline, &hunt->start));
  }
  /* Stores after the cursor, to views that are still there, belong to a later question. */
  struct write *found = NULL;
  for (;; found = NULL) {
    enum status status = run_back_in_passes(hunt, &found);
    if (status != STATUS_OK) write_destroy(found);
    TRY(status);
    if (!found || found->at.event <= cursor.event) break;
    hunt->start = found->at;
    write_destroy(found);
  }
  if (hunt->fell_short) return write_destroy(found), scan_flush(hunt, before, &cursor);
  if (hunt->hit_edge && !found) return STATUS_OK;
  struct span span = {hunt->range.cells, moment_ending(hunt->leg->first.begin), .to = cursor};
  if (found && found->kind != WRITE_STORE) {
    TRY(history_keep(history, found));
  } else if (found) {
    if (!vector_push(&span.writes, found)) return write_destroy(found), STATUS_NO_MEMORY;
    /* Nothing else says that the two are in order, if they are in one tick. */
    found->at.run = span.to.run = ++timeline->runs;
    span.to.step = 1;
    span.from = found->at;
    found->masked &= hunt->widened;
  }
  if (!found || span.writes.count) TRY(spans_add(&history->spans, &span));
  *result = found;
  return STATUS_OK;
}

/* A masked store that was seen by watching more than the range need not have touched the range. */
static bool is_sure(const struct write *write, struct cells cells) {
  if (!write->masked) return true;
  uint8_t before[INSN_MAX_SIZE], after[INSN_MAX_SIZE];
  size_t size = cells.size < sizeof before ? cells.size : sizeof before;
  write_bytes(write, false, cells.first.offset, before, size);
  write_bytes(write, true, cells.first.offset, after, size);
  return memcmp(before, after, size) != 0;
}

/* Learns of the stretch before `cursor`, by a scan if it can: for the range, and unless `narrow`
 * for its neighbours. */
static enum status explore(struct hunt *hunt, const struct moment *before,
                           const struct moment *cursor, bool narrow, struct reach *reach) {
  struct history *history = hunt->history;
  struct timeline *timeline = &history->timeline;
  struct leg leg = *hunt->leg;
  if (!reach->later.thread)
    *reach = reach_from(timeline, cursor, leg.first.begin, cursor->thread ? cursor : before,
                        history->skip_protected);
  struct moment foothold;
  bool done;
  TRY(foothold_for(timeline, cursor, reach, &foothold, &done));
  if (!done && !leg.hidden_call && (!hunt->floor || hunt->floor->event <= leg.first.begin + 1))
    TRY(quiet_foothold(history, hunt->range, &leg, cursor, before, &foothold, &done));
  struct range range = narrow ? hunt->range : scan_widen(history, hunt->range, &leg.views);
  /* A buffered call's write is known only by running back to it. */
  hunt->exact = leg.hidden_call && (!done || foothold.event <= leg.hidden_event);
  if (hunt->exact) return STATUS_OK;
  if (done)
    TRY(history_scan(history, range, &leg.views, leg.first.begin, &foothold, cursor, before,
                     &done));
  if (done && narrow) {
    const struct span *span = &history->spans.all.items[history->spans.all.count - 1];
    for (size_t i = 0; i < span->writes.count; i++) span->writes.items[i]->masked = false;
  }
  hunt->exact = narrow && !done;
  if (done || narrow) return STATUS_OK;
  struct hunt wide = {history, range, &leg, .floor = hunt->floor, .widened = true};
  struct write *found;
  TRY(search_backward(&wide, before, *cursor, &found));
  hunt->hit_edge = wide.hit_edge;
  hunt->wide_runs++;
  *reach = (struct reach){0};
  return STATUS_OK;
}

static enum status search_leg(struct hunt *hunt, const struct moment *before, struct moment cursor,
                              struct write **found) {
  struct history *history = hunt->history;
  const struct timeline *timeline = &history->timeline;
  const uint64_t begin = hunt->leg->first.begin;
  hunt->exact = !timeline->index || !timeline->target->slow_backward;
  struct reach reach = {0};
  bool narrowed = false;
  for (struct moment tried = {0};; tried = cursor) {
    *found = spans_last_write(&history->spans, hunt->range.cells, &cursor);
    if (*found && (*found)->at.event <= begin) *found = NULL, cursor = moment_ending(begin);
    bool unsure = *found && !is_sure(*found, hunt->range.cells);
    if (unsure) *found = NULL;
    enum order floor = hunt->floor ? moment_order(&cursor, hunt->floor) : LATER;
    if (*found || cursor.event <= begin || floor == EARLIER || floor == SAME || hunt->hit_edge)
      return STATUS_OK;
    if (history->defer)
      return history->defer(history->defer_context, &hunt->range, &cursor, before);
    /* A span that does not move the cursor has doubts about the range. */
    bool stuck = moment_order(&cursor, &tried) == SAME && (narrowed || !unsure);
    if (hunt->exact || stuck || hunt->wide_runs == MAX_WIDE_RUNS)
      return search_backward(hunt, before, cursor, found);
    narrowed |= unsure;
    TRY(explore(hunt, before, &cursor, narrowed, &reach));
  }
}

enum status history_last_write(struct history *history, struct range range,
                               const struct moment *before, const struct moment *floor,
                               struct finding *finding) {
  *finding = (struct finding){0};
  struct moment cursor = *before;
  for (;;) {
    struct leg leg;
    leg_before(history, range, cursor.event, &leg);
    finding->stretch = leg.first;
    if (leg.foreign_pid) finding->foreign_pid = leg.foreign_pid;
    struct hunt hunt = {history, range, &leg, .floor = floor};
    if (leg.end < cursor.event) cursor = moment_ending(leg.end);
    if (leg.views.count) TRY(search_leg(&hunt, before, cursor, &finding->write));
    if (finding->write) return STATUS_OK;
    if (!history->timeline.index || (floor && floor->event > leg.first.begin)) return STATUS_OK;

    switch (leg.first.change) {
    case CHANGE_VIEWS: break;
    case CHANGE_EARLIER: return STATUS_OK;
    case CHANGE_ZEROED: finding->ending = FOUND_ZEROED; return STATUS_OK;
    case CHANGE_FILE: finding->ending = FOUND_FILE; return STATUS_OK;
    case CHANGE_FORKED: finding->ending = FOUND_FORK; return STATUS_OK;
    case CHANGE_MOVED:
    case CHANGE_WRITTEN: return kernel_write(history, range, &leg, before, &finding->write);
    }
    if (hunt.hit_edge) return STATUS_OK;
    cursor = moment_ending(leg.first.begin);
  }
}
