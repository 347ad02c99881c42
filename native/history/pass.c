#include "history/pass.h"

/* A breakpoint on hot code slows a replay a hundredfold. So a long pass gives up the one at its
 * end, and looks at the clock instead. */
enum { PATIENCE = 100, GLANCE = 20 };

enum status pass_begin(struct pass *pass) {
  struct timeline *timeline = &pass->history->timeline;
  struct span *span = &pass->span;
  TRY(timeline_go(timeline, &span->from));
  pass->run = ++timeline->runs;
  pass->last_pc = pass->step = 0;
  pass->ended = pass->end_armed = false;
  span->cells = pass->range.cells;
  span->from.run = span->to.run = pass->run;
  span->from.step = 0;
  span->to.step = UINT32_MAX;
  TRY(timeline_anchor(timeline, &span->from));

  size_t size = pass->range.cells.size + 2 * MARGIN;
  pass->shadow = malloc(size);
  if (!pass->shadow) return STATUS_NO_MEMORY;
  uint64_t view = pass->views.addresses[0];
  for (unsigned i = 0; i < pass->views.count; i++) {
    struct range now = history_range(pass->history, pass->views.addresses[i], 1, &span->from);
    if (!memcmp(&now.cells.first, &pass->range.cells.first, sizeof now.cells.first))
      view = now.address;
  }
  read_loosely(pass->history->code.memory, view - MARGIN, pass->shadow, size);

  if (pass->ends_at_store || span->to.at_end) return STATUS_OK;
  pass->end_trap = timeline_trap_for(&span->to);
  pass->end_armed = true;
  return timeline_add_trap(timeline, &pass->end_trap);
}

void pass_deinit(struct pass *pass) {
  pass->history->timeline.target->patience = 0;
  timeline_remove_traps(&pass->history->timeline);
  span_deinit(&pass->span);
  free(pass->shadow);
  pass->shadow = NULL;
}

static void check_end(struct pass *pass) {
  struct timeline *timeline = &pass->history->timeline;
  const struct moment *to = &pass->span.to;
  pass->ended |= timeline->here.reason == STOP_EDGE || stop_order(&timeline->here, to) == LATER ||
                 timeline_just_past(timeline, to);
}

/* Whether the target stands before the instruction at which the pass ends. */
static bool at_end(const struct pass *pass) {
  return moment_is(&pass->span.to, &pass->history->timeline.here);
}

enum status pass_resume(struct pass *pass) {
  struct timeline *timeline = &pass->history->timeline;
  pass->last_pc = timeline->here.reason == STOP_WATCH ? timeline->here.registers.pc : 0;
  for (pass->ended |= at_end(pass); !pass->ended; pass->ended |= at_end(pass)) {
    timeline->target->patience = pass->end_armed ? PATIENCE : GLANCE;
    TRY(timeline_resume(timeline, FORWARD));
    check_end(pass);
    enum stop_reason reason = timeline->here.reason;
    if (reason == STOP_WATCH || (reason == STOP_BREAK && !at_end(pass))) break;
    if (reason == STOP_ARRIVED && pass->end_armed) {
      timeline_remove_trap(timeline, &pass->end_trap);
      pass->end_armed = false;
    }
  }
  return STATUS_OK;
}

enum status pass_step(struct pass *pass) {
  return timeline_step(&pass->history->timeline, FORWARD);
}

void pass_stamp(struct pass *pass, struct moment *moment) {
  moment->run = pass->run;
  moment->step = pass->step++;
}

/* Whether `store->insn`, having just run, stored to the range. */
static bool just_stored(struct pass *pass, struct store *store) {
  struct history *history = pass->history;
  store->before = history->timeline.here;
  store->before.event -= history->timeline.target->counts_steps;
  insn_undo(history->code.arch, &store->insn, &store->before.registers);
  uint64_t address;
  return operand_address(history->code.arch, &store->insn.store, &store->before.registers,
                         &address) &&
         views_store(history, &pass->views, pass->range, &store->before, address,
                     store->insn.store.size, &store->written);
}

enum status pass_identify(struct pass *pass, struct store *store, bool *stored) {
  struct history *history = pass->history;
  struct timeline *timeline = &history->timeline;
  uint64_t pc = timeline->here.registers.pc, address;
  const struct function *function = code_function(&history->code, pc);
  const struct insn *next = function ? function_insn(function, pc) : NULL;
  const struct insn *last = next ? function_insn(function, pc - 1) : NULL;
  bool repeating = next && next->counter != REGISTER_NONE;

  /* A repeated store stays at its own address. What comes before it stops there only once. */
  const struct insn *guesses[] = {repeating && pass->last_pc == pc ? NULL : last,
                                  repeating ? next : NULL};
  for (unsigned i = 0; i < COUNT_OF(guesses); i++) {
    if (!guesses[i]) continue;
    store->insn = *guesses[i];
    if ((*stored = just_stored(pass, store))) return STATUS_OK;
  }
  *stored = false;
  if (repeating) return STATUS_OK;
  if (last && last->flow == FLOW_NEXT && last->operation &&
      (last->store.size
           ? operand_address(history->code.arch, &last->store, &store->before.registers, &address)
           : last->load.size))
    return history_note_load(history, last), STATUS_OK;
  for (size_t i = 0; i < history->load_count; i++)
    if (history->loads[i] == pc) return STATUS_OK;

  /* A call, a system call, or code that we cannot read backwards. */
  if (last && last->flow == FLOW_SYSCALL) return STATUS_OK;
  TRY(timeline_step(timeline, BACKWARD));
  store->before = timeline->here;
  if (code_insn_at(&history->code, store->before.registers.pc, &store->insn)) {
    history_note_load(history, &store->insn);
    *stored = operand_address(history->code.arch, &store->insn.store, &store->before.registers,
                              &address) &&
              views_store(history, &pass->views, pass->range, &store->before, address,
                          store->insn.store.size, &store->written);
  }
  return timeline_step(timeline, FORWARD);
}

/* Copies between the shadow and `bytes`, which start at a cell's `offset`, where they overlap. */
static void exchange(struct pass *pass, uint64_t offset, uint8_t *bytes, size_t size,
                     bool into_shadow) {
  for (size_t i = 0; i < size; i++) {
    uint64_t at = offset + i - pass->range.cells.first.offset + MARGIN;
    if (at >= pass->range.cells.size + 2 * MARGIN) continue;
    if (into_shadow)
      pass->shadow[at] = bytes[i];
    else
      bytes[i] = pass->shadow[at];
  }
}

enum status pass_open_write(struct pass *pass, const struct store *store, struct write **write) {
  TRY(history_new_write(pass->history, &store->before, &store->insn, WRITE_STORE, store->written,
                        write));
  bool made = !moment_is(&(*write)->at, &pass->history->timeline.here);
  if (made) exchange(pass, (*write)->offset, write_before(*write) + MARGIN, (*write)->size, false);
  pass_stamp(pass, &(*write)->at);
  return STATUS_OK;
}

enum status pass_close_write(struct pass *pass, struct write *write) {
  read_loosely(pass->history->code.memory, write->address, write_after(write), write->size);
  exchange(pass, write->offset, write_after(write), write->size, true);
  /* With no trap at the end, a store in its tick may lie on either side of it. */
  struct moment unstamped = write->at;
  unstamped.run = 0;
  if (!pass->end_armed && !pass->ends_at_store &&
      moment_order(&unstamped, &pass->span.to) == UNORDERED)
    pass->span.to.run = 0;
  if (vector_push(&pass->span.writes, write)) return STATUS_OK;
  write_destroy(write);
  return STATUS_NO_MEMORY;
}

enum status pass_remember(struct pass *pass) {
  struct span span = pass->span;
  pass->span = (struct span){0};
  return spans_add(&pass->history->spans, &span);
}

static enum status sweep(struct pass *pass, const struct trap *traps, unsigned count) {
  TRY(pass_begin(pass));
  TRY(views_watch(pass->history, traps, count, 0));
  for (;;) {
    TRY(pass_resume(pass));
    if (pass->ended) return pass_remember(pass);
    struct store store;
    bool stored;
    struct write *write;
    TRY(pass_identify(pass, &store, &stored));
    if (!stored) continue;
    TRY(pass_open_write(pass, &store, &write));
    TRY(pass_close_write(pass, write));
  }
}

enum status history_sweep(struct history *history, struct range range, const struct moment *from,
                          const struct moment *to) {
  struct pass pass = {history, range, .span = {.from = *from, .to = *to}, .ends_at_store = true};
  uint64_t end = to->event;
  if (!views_between(history, range, from->event - 1, &end, &pass.views)) return STATUS_OK;
  struct trap traps[MAX_COVER];
  unsigned limit = history->timeline.watch_limit;
  unsigned count = views_cover(history, &pass.views, range.cells.size, limit, traps);
  if (!count || count > limit) return STATUS_OK;
  enum status status = sweep(&pass, traps, count);
  pass_deinit(&pass);
  if (status != STATUS_NO_REGISTERS || history->timeline.watch_limit == limit) return status;
  return history_sweep(history, range, from, to);
}
