#include "unwind/analysis/fallbacks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "unwind/analysis/findings.h"

enum { SCAN_REACH = 1 << 16, HANDOVERS = 64 };

/* Generated code need not keep to the ABI, so what one such frame gives back to another is not what
 * that one held as it called, and is not reported. It is what the analysis must go on with, though,
 * so it is kept here for the next step, which gdb may ask for much later. */
struct handover {
  uint64_t generation, sp;
  struct registers registers;
  bool unfinished; /* If so, the analysis must start again from the callee, and run through. */
  struct unwind_frame callee;
};

struct workspace {
  struct instruction_cache *instructions;
  struct code code;
  struct paths paths;
  struct handover handovers[HANDOVERS];
};

struct analyser {
  struct workspace *workspace;
  uint64_t generation;
};

struct analyser *analyser_create(void) {
  struct analyser *analyser = calloc(1, sizeof *analyser);
  if (analyser) analyser->generation = 1;
  return analyser;
}

void analyser_destroy(struct analyser *analyser) {
  if (analyser && analyser->workspace) {
    instruction_cache_destroy(analyser->workspace->instructions);
    paths_deinit(&analyser->workspace->paths);
    free(analyser->workspace);
  }
  free(analyser);
}

void analyser_target_moved(struct analyser *analyser) { analyser->generation++; }

static struct workspace *begin(struct analyser *analyser, struct walk *walk) {
  if (!register_known(&walk->frame.registers, walk->arch->sp)) return NULL;
  if (!analyser->workspace) {
    struct instruction_cache *instructions = instruction_cache_create(walk->arch);
    analyser->workspace = instructions ? calloc(1, sizeof *analyser->workspace) : NULL;
    if (!analyser->workspace) {
      instruction_cache_destroy(instructions);
      return NULL;
    }
    analyser->workspace->instructions = instructions;
  }
  code_init(&analyser->workspace->code, walk, analyser->workspace->instructions);
  return analyser->workspace;
}

static struct handover *handover_for(struct analyser *analyser, uint64_t sp) {
  return &analyser->workspace->handovers[sp / 8 % HANDOVERS];
}

static const struct handover *handover_to(struct analyser *analyser, const struct walk *walk) {
  uint64_t sp = walk->frame.registers.value[walk->arch->sp];
  const struct handover *handover = handover_for(analyser, sp);
  return handover->generation == analyser->generation && handover->sp == sp &&
                 handover->registers.pc == walk->frame.registers.pc && !walk->frame.interrupted
             ? handover
             : NULL;
}

/* The frame as it will be when its callee has returned. */
static struct unwind_frame resumed_frame(struct analyser *analyser, const struct walk *walk) {
  struct unwind_frame frame = walk->frame;
  const struct handover *handover = handover_to(analyser, walk);
  /* gdb takes every register that a callee's rules do not mention for unchanged. */
  if (!frame.interrupted)
    frame.registers.known &= walk->arch->callee_saved | UINT32_C(1) << walk->arch->sp;
  if (handover && !handover->unfinished) frame.registers = handover->registers;
  return frame;
}

static bool conclude(struct analyser *analyser, const struct finding *finding, const char *evidence,
                     struct unwind_frame *caller) {
  struct workspace *w = analyser->workspace;
  struct walk *walk = w->code.walk;
  const struct arch *arch = walk->arch;
  uint64_t sp = finding->caller.value[arch->sp];
  struct handover *handover = handover_for(analyser, sp);
  *handover = (struct handover){analyser->generation, sp, finding->caller, finding->unfinished,
                                resumed_frame(analyser, walk)};
  register_set(&handover->registers, arch->sp, finding->returned_sp);

  caller->registers = finding->caller;
  caller->registers.known &= arch->callee_saved | UINT32_C(1) << arch->sp;
  if (!code_is_described(&w->code, finding->caller.pc - 1)) {
    struct registers proven = {.pc = finding->caller.pc};
    register_set(&proven, arch->sp, sp);
    /* A call into another mapping is to a dispatcher, as in V8: a long run that never arrives. */
    uint64_t callee = code_call_before(&w->code, finding->caller.pc).target;
    if (unwinder_map_at(walk->unwinder, callee) ==
        unwinder_map_at(walk->unwinder, walk->frame.registers.pc))
      relate_caller(&w->paths, &w->code, &walk->frame.registers, &finding->caller, &proven);
    uint64_t fp = finding->caller.value[arch->fp];
    if (register_known(&finding->caller, arch->fp) && fp - sp < LARGEST_FRAME)
      register_set(&proven, arch->fp, fp);
    caller->registers = proven;
  }
  walk_trace(walk, "%s 0x%" PRIx64 " gives cfa=%s+%" PRIu64, evidence, finding->witness,
             arch->register_names[arch->sp], sp - walk->frame.registers.value[arch->sp]);
  return !w->code.cancelled;
}

/* Exits differ where a subroutine may also abandon its caller, as PCRE2's do on a limit, or where a
 * path is one that cannot be taken. */
static const struct finding *best_exit(struct workspace *w, const struct finding *exits,
                                       size_t count) {
  unsigned sp = w->code.arch->sp;
  const struct finding *best = NULL;
  unsigned best_rank = 0;
  for (const struct finding *exit = exits; exit < exits + count; exit++) {
    struct registers unused;
    enum relation relation =
        count == 1 ? RELATION_POSSIBLE
                   : relate_caller(&w->paths, &w->code, &w->code.walk->frame.registers,
                                   &exit->caller, &unused);
    unsigned rank = relation == RELATION_CONFIRMED ? 0 : 1 + exit->cost + (exit->doubtful << 20);
    if (!best || rank < best_rank ||
        (rank == best_rank && exit->caller.value[sp] < best->caller.value[sp])) {
      best = exit;
      best_rank = rank;
    }
  }
  return best;
}

static bool scan_to(struct analyser *analyser, uint64_t end, bool guess,
                    struct unwind_frame *caller) {
  struct workspace *w = analyser->workspace;
  struct finding finding;
  enum relation relation;
  uint64_t from = 0;
  do {
    if (!scan_stack(&w->paths, &w->code, &w->code.walk->frame.registers, &from, end, &finding,
                    &relation))
      return false;
  } while (!guess && relation != RELATION_CONFIRMED);
  caller->method = relation == RELATION_CONFIRMED ? METHOD_ANALYSIS : METHOD_SCAN;
  finding.witness = finding.caller.pc;
  return conclude(analyser, &finding,
                  relation == RELATION_CONFIRMED ? "the call before" : "a guess at", caller);
}

/* Code that leaves the frame pointer alone still has its compiled caller's, and following that
 * would skip the caller without a sign. */
static bool frame_pointer_is_anothers(struct workspace *w, bool code_keeps_them) {
  const struct arch *arch = w->code.arch;
  const struct registers *frame = &w->code.walk->frame.registers;
  uint64_t fp = frame->value[arch->fp];
  struct registers caller = {0}, unused;
  if (!code_read(&w->code, fp + arch->word_size, arch->word_size, &caller.pc)) return false;
  caller.pc = code_address(&w->code, caller.pc);
  register_set(&caller, arch->sp, fp + 2 * arch->word_size);
  return code_is_described(&w->code, caller.pc - 1) &&
         (!code_keeps_them ||
          relate_caller(&w->paths, &w->code, frame, &caller, &unused) == RELATION_REFUTED);
}

static bool analyse_frame(struct analyser *analyser, struct walk *walk,
                          struct unwind_frame *caller) {
  struct workspace *w = analyser->workspace;
  struct unwind_frame resumed = resumed_frame(analyser, walk);
  if (!code_is_executable(&w->code, frame_address(walk->arch, &resumed))) return false;
  const struct handover *handover = handover_to(analyser, walk);
  struct finding exits[MAX_EXITS];
  size_t count = handover && handover->unfinished
                     ? find_exits(&w->paths, &w->code, &handover->callee, &resumed.registers, exits)
                     : find_exits(&w->paths, &w->code, &resumed, NULL, exits);
  const struct finding *exit = best_exit(w, exits, count);
  if (exit && !exit->doubtful) return conclude(analyser, exit, "the exit at", caller);

  struct prologue_search prologue = find_prologue(&w->paths, &w->code, &resumed.registers);
  if (prologue.found) return conclude(analyser, &prologue.finding, "the prologue at", caller);
  struct registers unused;
  if (exit && stack_holds_up(&w->code, &exit->caller) &&
      relate_caller(&w->paths, &w->code, &walk->frame.registers, &exit->caller, &unused) !=
          RELATION_REFUTED)
    return conclude(analyser, exit, "the exit at", caller);
  const struct registers *frame = &walk->frame.registers;
  uint64_t fp = frame->value[walk->arch->fp];
  return register_known(frame, walk->arch->fp) && fp - frame->value[walk->arch->sp] < SCAN_REACH &&
         scan_to(analyser, fp,
                 !walk->no_guesses && frame_pointer_is_anothers(w, prologue.keeps_frame_pointers),
                 caller);
}

static bool finish(const struct workspace *w, bool found) {
  if (w->code.cancelled) w->code.walk->stop = WALK_CANCELLED;
  return found;
}

static bool analyse(void *analyser, struct walk *walk, struct unwind_frame *caller) {
  struct workspace *w = begin(analyser, walk);
  return w && finish(w, analyse_frame(analyser, walk, caller));
}

static bool scan(void *analyser, struct walk *walk, struct unwind_frame *caller) {
  struct workspace *w = begin(analyser, walk);
  uint64_t end = walk->frame.registers.value[walk->arch->sp] + SCAN_REACH;
  return w && finish(w, scan_to(analyser, end, true, caller));
}

struct unwind_fallbacks analyser_fallbacks(struct analyser *analyser) {
  return (struct unwind_fallbacks){analyse, scan, analyser};
}
