#include "history/pass.h"

/* A breakpoint on hot code slows a replay a hundredfold. So a long pass gives up the one at its
 * end, and looks at the clock instead. In milliseconds. */
enum { PATIENCE = 400, GLANCE = 50 };

enum status pass_rewind(struct pass *pass, const struct moment *moment) {
  struct timeline *timeline = &pass->history->timeline;
  timeline->target->patience = 0;
  TRY(timeline_go(timeline, moment));
  pass->last_pc = 0;
  pass->repeating = false;
  pass->ended = moment_is(&pass->to, &timeline->here);
  pass->distant = false;
  pass->end_armed = !pass->end_is_trapped && !pass->to.at_end && pass->to.thread;
  pass->end_trap = timeline_trap_for(&pass->to);
  return pass->end_armed ? timeline_add_trap(timeline, &pass->end_trap) : STATUS_OK;
}

enum status pass_begin(struct pass *pass) {
  struct timeline *timeline = &pass->history->timeline;
  TRY(pass_rewind(pass, &pass->from));
  pass->run = ++timeline->runs;
  pass->step = 0;
  pass_stamp(pass, &pass->from);
  return timeline_anchor(timeline, &pass->from);
}

void pass_finish(struct pass *pass) {
  pass->history->timeline.target->patience = 0;
  timeline_remove_traps(&pass->history->timeline);
}

static void disarm_end(struct pass *pass) {
  if (pass->end_armed) timeline_remove_trap(&pass->history->timeline, &pass->end_trap);
  pass->end_armed = false;
}

enum status pass_set_distant(struct pass *pass, bool distant) {
  struct timeline *timeline = &pass->history->timeline;
  pass->distant = distant;
  if (!pass->end_armed) return STATUS_OK;
  if (!distant) return timeline_add_trap(timeline, &pass->end_trap);
  timeline_remove_trap(timeline, &pass->end_trap);
  return STATUS_OK;
}

void pass_trap_end(struct pass *pass) {
  disarm_end(pass);
  pass->end_is_trapped = true;
}

static void check_end(struct pass *pass) {
  struct timeline *timeline = &pass->history->timeline;
  const struct moment *to = &pass->to;
  bool trapped_after = timeline->here.reason == STOP_WATCH && timeline_just_past(timeline, to);
  pass->ended |= timeline->here.reason == STOP_EDGE || stop_order(&timeline->here, to) == LATER ||
                 moment_is(to, &timeline->here) || trapped_after;
}

enum status pass_resume(struct pass *pass) {
  struct timeline *timeline = &pass->history->timeline;
  pass->last_pc = timeline->here.reason == STOP_WATCH ? timeline->here.registers.pc : 0;
  bool stops_by_itself = pass->end_is_trapped || pass->to.at_end;
  timeline->target->patience = pass->end_armed ? PATIENCE : stops_by_itself ? 0 : GLANCE;
  if (pass->distant) timeline->target->patience = GLANCE;
  /* Within a repeated instruction, rr replays from a checkpoint for each hit that it runs to. */
  const bool stepping = pass->repeating;
  TRY(stepping ? timeline_step(timeline, FORWARD) : timeline_resume(timeline, FORWARD));
  check_end(pass);
  const struct stop *here = &timeline->here;
  struct insn next;
  pass->repeating = here->reason == STOP_WATCH &&
                    code_insn_at(&pass->history->code, here->registers.pc, &next) &&
                    next.counter != REGISTER_NONE;
  if (here->reason == STOP_ARRIVED && !stepping && (!pass->distant || pass->ended))
    disarm_end(pass);
  return STATUS_OK;
}

enum status pass_step(struct pass *pass, const struct insn *insn) {
  struct timeline *timeline = &pass->history->timeline;
  pass->repeating = false;
  timeline->target->only_stores = insn->flow == FLOW_NEXT && !insn->written && !insn->load.size;
  enum status status = timeline_step(timeline, FORWARD);
  timeline->target->only_stores = false;
  TRY(status);
  check_end(pass);
  return STATUS_OK;
}

void pass_stamp(struct pass *pass, struct moment *moment) {
  moment->run = pass->run;
  moment->step = pass->step++;
}

bool pass_reaches(const struct pass *pass, const struct plot *plot, const struct store *store,
                  struct range *written) {
  return store->size && views_store(pass->history, &plot->views, plot->range, &store->before,
                                    store->address, store->size, written);
}

static struct plot *first_reached(struct pass *pass, const struct store *store) {
  struct range written;
  for (size_t i = 0; i < pass->plot_count; i++)
    if (pass_reaches(pass, &pass->plots[i], store, &written)) return &pass->plots[i];
  return NULL;
}

/* As pass_aim, for one element of a repeated store. */
static struct plot *aim_once(struct pass *pass, struct store *store) {
  store->size = store->insn.store.size;
  return operand_address(pass->history->code.arch, &store->insn.store, &store->before.registers,
                         &store->address)
             ? first_reached(pass, store)
             : NULL;
}

struct plot *pass_aim(struct pass *pass, struct store *store) {
  struct plot *plot = aim_once(pass, store);
  if (store->insn.counter == REGISTER_NONE) return plot;
  const uint64_t *values = store->before.registers.value;
  store->size *= values[store->insn.counter];
  if (values[X86_FLAGS] & X86_DIRECTION_FLAG)
    store->address -= store->size - store->insn.store.size;
  return first_reached(pass, store);
}

static bool is_plotted(const struct pass *pass, uint64_t address) {
  for (size_t i = 0; i < pass->plot_count; i++)
    if (plot_holds(&pass->plots[i], address)) return true;
  return false;
}

/* A call or a return leaves the pc where the code before it says nothing, and a step back to find
 * out would cost a thousand stops. */
static bool identify_call(struct pass *pass, struct store *store, struct plot **plot) {
  struct code *code = &pass->history->code;
  const struct arch *arch = code->arch;
  const struct stop *here = &pass->history->timeline.here;
  uint64_t pc = here->registers.pc, sp = here->registers.value[arch->sp], back;
  if (arch->lr != REGISTER_NONE) return false;
  if (code_module_call(code, pc) && is_plotted(pass, sp - arch->word_size)) return true;
  if (!is_plotted(pass, sp) || arch_read_word(arch, code->memory, sp, &back) != READ_OK)
    return false;
  const struct insn *call = code_module_call(code, back);
  const struct function *function = call && !call->target ? code_function(code, pc) : NULL;
  if (!call || (pc != call->target && !(function && function->start == pc))) return false;
  *store = (struct store){.insn = *call, .before = *here};
  insn_undo(arch, call, &store->before.registers);
  *plot = pass_aim(pass, store);
  return true;
}

/* Sees what ran last, and comes back. Near a buffered call rr's step back can go much too far. */
static enum status identify_by_stepping(struct pass *pass, struct store *store,
                                        struct plot **plot) {
  struct history *history = pass->history;
  struct timeline *timeline = &history->timeline;
  const struct moment after = timeline_now(timeline);
  TRY(timeline_step(timeline, BACKWARD));
  store->before = timeline->here;
  TRY(timeline_step(timeline, FORWARD));
  if (moment_is(&after, &timeline->here) &&
      code_insn_at(&history->code, store->before.registers.pc, &store->insn)) {
    history_note_load(history, &store->insn);
    *plot = aim_once(pass, store);
  }
  while (!moment_is(&after, &timeline->here)) {
    if (timeline->here.reason == STOP_EDGE || stop_order(&timeline->here, &after) == LATER)
      return timeline_fail(timeline, "a step back and a step forward did not cancel out");
    TRY(timeline_resume(timeline, FORWARD));
  }
  return STATUS_OK;
}

enum status pass_identify(struct pass *pass, struct store *store, struct plot **plot) {
  struct history *history = pass->history;
  struct timeline *timeline = &history->timeline;
  *plot = NULL;
  bool overshot = pass->ended && !moment_is(&pass->to, &timeline->here);
  if (timeline->here.reason != STOP_WATCH || overshot || timeline_just_returned(timeline) ||
      identify_call(pass, store, plot))
    return STATUS_OK;
  uint64_t pc = timeline->here.registers.pc, address;
  const struct function *function = code_function(&history->code, pc);
  const struct insn *next = function ? function_insn(function, pc) : NULL;
  const struct insn *last = next ? function_insn(function, pc - 1) : NULL;
  bool repeating = next && next->counter != REGISTER_NONE;

  /* A repeated store stays at its own address. What comes before it stops there only once. */
  const struct insn *guesses[2] = {repeating && pass->last_pc == pc ? NULL : last,
                                   repeating ? next : NULL};
  for (unsigned i = 0; i < 2 && !*plot; i++) {
    if (!guesses[i]) continue;
    store->insn = *guesses[i];
    store->before = timeline->here;
    store->before.event -= timeline->target->counts_steps;
    insn_undo(history->code.arch, &store->insn, &store->before.registers);
    *plot = aim_once(pass, store);
  }
  if (*plot || repeating) return STATUS_OK;
  if (last && last->flow == FLOW_NEXT && last->operation &&
      (last->store.size
           ? operand_address(history->code.arch, &last->store, &store->before.registers, &address)
           : last->load.size))
    return history_note_load(history, last), STATUS_OK;
  for (size_t i = 0; i < history->load_count; i++)
    if (history->loads[i] == pc) return STATUS_OK;

  return last && last->flow == FLOW_SYSCALL ? STATUS_OK : identify_by_stepping(pass, store, plot);
}

enum status pass_note(struct pass *pass, struct plot *plot, const struct store *store) {
  struct range written = {0};
  struct write *write;
  pass_reaches(pass, plot, store, &written);
  TRY(history_new_write(pass->history, &store->before, &store->insn, WRITE_STORE, written, &write));
  pass_stamp(pass, &write->at);
  write->masked = store->insn.store.masked;
  struct bounds part = plot_overlap(plot, write->offset, write->size);
  memcpy(write_before(write) + MARGIN +
             (plot->range.cells.first.offset + part.start - write->offset),
         plot->shadow + part.start, part.end - part.start);
  return plot_add(pass->history, plot, write);
}

enum status pass_remember(struct pass *pass) {
  /* With no trap at the end, a store in its tick may lie on either side of it. And an end that has
   * a place in another run keeps it: those who will ask have their places there too. */
  struct moment to = pass->to;
  if (!to.run && (pass->end_armed || pass->end_is_trapped || to.at_end)) pass_stamp(pass, &to);
  for (size_t i = 0; i < pass->plot_count; i++) {
    struct span span = pass->plots[i].span;
    pass->plots[i].span = (struct span){0};
    span.from = pass->starts_event ? moment_ending(pass->from.event - 1) : pass->from;
    span.to = to;
    TRY(spans_add(&pass->history->spans, &span));
  }
  return STATUS_OK;
}
