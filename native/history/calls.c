/* Each word on the stack that follows a call is a suspect. Going backward with breakpoints on the
 * call and after it, a call that is met before its return has not returned. This holds wherever
 * the return address has been moved since, which a watchpoint on its slot would not.
 *
 * The caller that the walk expects is tried first. That sets a floor, and the other suspects are
 * followed only as far back as that. */
#include "history/calls.h"

#include <inttypes.h>

#include "unwind/block_cache.h"

enum {
  STACK_REACH = 1 << 16, /* Above the expected caller. */
  MOVED_REACH = 4096,    /* How far below its first slot a return address may have been moved. */
  LONGEST_CALL = 8,
};

struct suspect {
  uint64_t site, pc; /* The call, and its return address. */
  uint64_t slot;     /* Where `pc` is on the stack; 0 if it is the walk's or a link register's. */
  uint64_t sp;       /* The one that the call had, if the address has not been moved. */
  uint64_t returned; /* The highest sp that it has been seen to return with. */
  bool in_module;
  enum { IDLE, WANTED, WATCHED, TRIED, RETURNED } state;
};

struct inquiry {
  struct history *history;
  struct timeline *timeline;
  const struct arch *arch;
  uint64_t sp; /* The frame's. */
  struct moment from;
  VECTOR(struct suspect) suspects;

  bool found;
  struct suspect culprit; /* With the call's true sp. */
  struct moment floor;    /* Just before that call. */
};

#define EACH_SUSPECT(suspect, inquiry)                                                             \
  for (struct suspect * (suspect) = (inquiry)->suspects.items;                                     \
       (suspect) != (inquiry)->suspects.items + (inquiry)->suspects.count; (suspect)++)

/* `call next; pop` only reads the pc. */
static bool calls_before(const struct insn *insn, uint64_t pc) {
  return insn->flow == FLOW_CALL && insn->address + insn->size == pc && insn->target != pc;
}

/* Only a module's code can be decoded from a known start. Elsewhere every length is a suspect. */
static bool add_suspects(struct inquiry *inquiry, struct suspect suspect) {
  struct code *code = &inquiry->history->code;
  const struct unwind_map *map = unwinder_map_at(inquiry->history->unwinder, suspect.pc - 1);
  if (!map || !map->executable) return true;
  const struct function *function = code_function(code, suspect.pc - 1);
  if (function) {
    const struct insn *insn = function_insn(function, suspect.pc - 1);
    if (!insn || !calls_before(insn, suspect.pc)) return true;
    suspect.site = insn->address;
    suspect.in_module = true;
    return vector_push(&inquiry->suspects, suspect);
  }
  unsigned alignment = decoder_convention(code->decoder)->alignment;
  for (unsigned size = LONGEST_CALL; size; size -= alignment) {
    struct insn insn;
    suspect.site = suspect.pc - size;
    if (code_insn_at(code, suspect.site, &insn) && calls_before(&insn, suspect.pc) &&
        !vector_push(&inquiry->suspects, suspect))
      return false;
  }
  return true;
}

static bool add_stack(struct inquiry *inquiry, const struct walk *walk, uint64_t end) {
  const struct arch *arch = inquiry->arch;
  const struct registers *frame = &walk->frame.registers;
  struct suspect link = {.sp = inquiry->sp};
  if (walk->frame.interrupted && register_known(frame, arch->lr))
    link.pc = frame->value[arch->lr] & ~walk->signature_mask;
  if (link.pc && !add_suspects(inquiry, link)) return false;

  struct block_cache cache;
  struct memory stack = block_cache_init(&cache, *walk->memory);
  for (uint64_t slot = inquiry->sp, word;
       slot < end && arch_read_word(arch, &stack, slot, &word) == READ_OK; slot += arch->word_size)
    if (!add_suspects(inquiry, (struct suspect){.pc = word & ~walk->signature_mask,
                                                .slot = slot,
                                                .sp = slot + arch->word_size}))
      return false;
  return true;
}

static enum status add_break(struct inquiry *inquiry, const struct suspect *suspect,
                             uint64_t address, uint64_t highest) {
  struct trap trap = {suspect->in_module ? TRAP_BREAK : TRAP_HARD_BREAK, address,
                      .filter = {FILTER_SUM_WITHIN, .base = inquiry->arch->sp,
                                 .index = REGISTER_NONE, .low = inquiry->sp,
                                 .extent = highest + MOVED_REACH - inquiry->sp}};
  return timeline_add_trap(inquiry->timeline, &trap);
}

/* Sets breakpoints for as many wanted suspects as there are registers for, and counts them. */
static enum status watch_wanted(struct inquiry *inquiry, size_t *count) {
  uint64_t highest = inquiry->culprit.sp;
  EACH_SUSPECT(suspect, inquiry) {
    if (suspect->state == WANTED && suspect->sp > highest) highest = suspect->sp;
  }
  enum status status = STATUS_OK;
  *count = 0;
  EACH_SUSPECT(suspect, inquiry) {
    if (suspect->state != WANTED) continue;
    status = add_break(inquiry, suspect, suspect->pc, highest);
    if (status == STATUS_OK) status = add_break(inquiry, suspect, suspect->site, highest);
    if (status == STATUS_NO_REGISTERS && *count) continue;
    TRY(status);
    suspect->state = WATCHED;
    if (++*count > 1 || !inquiry->found) continue;
    /* With no register left for the floor, the first stop below it ends the pass. */
    status = add_break(inquiry, &inquiry->culprit, inquiry->culprit.site, highest);
    if (status != STATUS_NO_REGISTERS) TRY(status);
  }
  return STATUS_OK;
}

static bool concerns(const struct inquiry *inquiry, const struct suspect *suspect, uint64_t sp) {
  return suspect->state == WATCHED && inquiry->timeline->here.thread == inquiry->from.thread &&
         sp >= inquiry->sp && sp < suspect->sp + MOVED_REACH;
}

/* Counts the suspects that the present stop clears. */
static size_t note_returns(struct inquiry *inquiry) {
  const struct registers *registers = &inquiry->timeline->here.registers;
  uint64_t sp = registers->value[inquiry->arch->sp];
  size_t cleared = 0;
  EACH_SUSPECT(suspect, inquiry) {
    if (suspect->pc != registers->pc || !concerns(inquiry, suspect, sp)) continue;
    if (sp > suspect->returned) suspect->returned = sp;
    if (sp < suspect->sp) continue;
    suspect->state = RETURNED;
    cleared++;
  }
  return cleared;
}

/* Whether the present stop is at a call that has not returned, and is a better culprit. */
static bool note_call(struct inquiry *inquiry) {
  const struct stop *stop = &inquiry->timeline->here;
  uint64_t sp = stop->registers.value[inquiry->arch->sp];
  if (inquiry->found && stop_order(stop, &inquiry->floor) != LATER && sp >= inquiry->culprit.sp)
    return false;
  EACH_SUSPECT(suspect, inquiry) {
    /* A call at the frame's own depth is one that the frame made, unless it has taken no stack. */
    if (suspect->site != stop->registers.pc || !concerns(inquiry, suspect, sp) ||
        sp <= suspect->returned || (sp == inquiry->sp && suspect->sp != sp))
      continue;
    inquiry->found = true;
    inquiry->culprit = *suspect;
    inquiry->culprit.sp = sp;
    inquiry->floor = timeline_now(inquiry->timeline);
    return true;
  }
  return false;
}

/* A later call would have left its address lower down. If the culprit itself was cut off by a
 * longjmp, the stack above it has changed since. */
static void want_rivals(struct inquiry *inquiry, uint64_t signature_mask) {
  const struct memory *memory = &inquiry->timeline->target->memory;
  bool changed = false;
  EACH_SUSPECT(suspect, inquiry) {
    uint64_t word;
    if (suspect->state != IDLE && suspect->state != WANTED) continue;
    bool wanted = suspect->sp <= inquiry->culprit.sp && suspect->pc != inquiry->culprit.pc;
    if (suspect->sp > inquiry->culprit.sp && suspect->slot && !changed)
      wanted = changed = arch_read_word(inquiry->arch, memory, suspect->slot, &word) != READ_OK ||
                         (word & ~signature_mask) != suspect->pc;
    suspect->state = wanted ? WANTED : IDLE;
  }
}

static bool any_in_state(const struct inquiry *inquiry, unsigned state) {
  EACH_SUSPECT(suspect, inquiry) {
    if (suspect->state == state) return true;
  }
  return false;
}

static enum status try_wanted(struct inquiry *inquiry, uint64_t signature_mask) {
  struct timeline *timeline = inquiry->timeline;
  const struct stop *here = &timeline->here;
  while (any_in_state(inquiry, WANTED)) {
    size_t open;
    bool better = false;
    TRY(timeline_go(timeline, &inquiry->from));
    TRY(watch_wanted(inquiry, &open));
    while (!better && (open -= note_returns(inquiry))) {
      TRY(timeline_resume(timeline, BACKWARD));
      if (here->reason == STOP_EDGE ||
          (inquiry->found &&
           (moment_is(&inquiry->floor, here) || stop_order(here, &inquiry->floor) == EARLIER)))
        break;
      better = note_call(inquiry);
    }
    EACH_SUSPECT(suspect, inquiry) {
      if (suspect->state == WATCHED) suspect->state = TRIED;
    }
    if (!better) continue;
    timeline_remove_traps(timeline);
    TRY(timeline_anchor(timeline, &inquiry->floor));
    want_rivals(inquiry, signature_mask);
  }
  return STATUS_OK;
}

/* `*found` says whether `caller` holds the one that the walk expects. Both are revised. */
static enum status inquire(struct inquiry *inquiry, struct walk *walk, struct unwind_frame *caller,
                           bool *found) {
  const struct arch *arch = inquiry->arch;
  struct suspect expected = {.sp = inquiry->sp, .state = WANTED};
  if (*found) {
    expected.pc = caller->registers.pc & ~walk->signature_mask;
    expected.sp = caller->registers.value[arch->sp];
    if (!add_suspects(inquiry, expected)) return STATUS_NO_MEMORY;
    /* No call made the frame: its return address was pushed by hand, or by the kernel. */
    if (!inquiry->suspects.count) return STATUS_OK;
    expected = inquiry->suspects.items[0];
  }
  if (!add_stack(inquiry, walk, expected.sp + STACK_REACH)) return STATUS_NO_MEMORY;
  TRY(try_wanted(inquiry, walk->signature_mask));

  /* A collector may have moved generated code since its call, which is then never met. */
  bool stands = *found && !expected.in_module && caller->method != METHOD_SCAN &&
                !any_in_state(inquiry, RETURNED);
  if (!inquiry->found && !stands) {
    EACH_SUSPECT(suspect, inquiry) {
      if (suspect->state == IDLE) suspect->state = WANTED;
    }
    TRY(try_wanted(inquiry, walk->signature_mask));
  }
  TRY(timeline_go(inquiry->timeline, inquiry->found ? &inquiry->floor : &inquiry->from));
  *found = inquiry->found || stands;
  if (!inquiry->found) return STATUS_OK;
  *caller = (struct unwind_frame){inquiry->timeline->here.registers, .method = METHOD_HISTORY};
  caller->registers.pc = inquiry->culprit.pc;
  caller->registers.known &= arch->callee_saved | UINT32_C(1) << arch->sp;
  walk_trace(walk, "the call at 0x%" PRIx64 " has not returned", inquiry->culprit.site);
  return STATUS_OK;
}

/* The walk goes on from the call, where the frames further out are as they are now. */
static bool review(void *context, struct walk *walk, struct unwind_frame *caller, bool found) {
  struct calls *calls = context;
  struct timeline *timeline = &calls->history->timeline;
  if (!register_known(&walk->frame.registers, walk->arch->sp)) return found;
  struct inquiry inquiry = {calls->history, timeline, walk->arch,
                            walk->frame.registers.value[walk->arch->sp],
                            .from = timeline_now(timeline)};
  calls->status = timeline_anchor(timeline, &inquiry.from);
  if (!calls->asked) timeline_pin(timeline, &inquiry.from);
  calls->asked = true;
  if (calls->status == STATUS_OK) calls->status = inquire(&inquiry, walk, caller, &found);
  vector_deinit(&inquiry.suspects);
  unwinder_target_moved(walk->unwinder);
  if (calls->status != STATUS_OK) walk->stop = WALK_CANCELLED;
  return found;
}

void calls_join_walk(struct calls *calls, struct history *history, struct walk *walk) {
  *calls = (struct calls){.history = history};
  walk->memory = &history->timeline.target->memory;
  walk->review = review;
  walk->review_context = calls;
}
