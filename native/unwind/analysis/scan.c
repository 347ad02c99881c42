/* Searches the stack for a return address. Old ones lie all over it, so each is put to the test:
 * it must follow a call that can lead to the frame, and the frames above it must hold up. */
#include "unwind/analysis/findings.h"

enum { FRAMES_CHECKED = 32, FRAMES_RELATED = 2, MAX_CANDIDATES = 256, SAVED_WORDS = 16 };

enum footing { FOOTING_FIRM, FOOTING_BROKEN, FOOTING_NEEDS_REGISTER };

/* Whether the call at `site` cannot have made `callee`. Only a tail call leads elsewhere. */
static bool leads_elsewhere(struct paths *paths, struct code *code, struct call_site site,
                            const struct registers *callee, const struct registers *caller) {
  uint64_t start, end;
  struct registers unused;
  return site.direct &&
         unwinder_function(code->walk->unwinder, &code->data, callee->pc - 1, &start, &end) &&
         start != site.target &&
         relate_caller(paths, code, callee, caller, &unused) == RELATION_REFUTED;
}

/* Walks on from `caller`. With `paths`, the nearest calls must also lead to their callees. */
static enum footing footing_of(struct paths *paths, struct code *code,
                               const struct registers *caller) {
  struct walk walk;
  code_begin_walk(code, &walk, &code->data, caller, false);
  for (struct registers callee = *caller; walk.depth < FRAMES_CHECKED && walk_step(&walk);
       callee = walk.frame.registers) {
    const struct registers *frame = &walk.frame.registers;
    if (walk.frame.interrupted) return FOOTING_FIRM;
    if (!code_is_executable(code, frame->pc)) return FOOTING_BROKEN;
    struct call_site site = code_call_before(code, frame->pc);
    /* makecontext, like a signal, returns to a function's first instruction. */
    if (!site.found)
      return code_is_entry(code, frame->pc) || !code_is_described(code, frame->pc - 1) ||
                     code_returns_from_signal(code, frame->pc, frame->value[code->arch->sp])
                 ? FOOTING_FIRM
                 : FOOTING_BROKEN;
    if (paths && walk.depth <= FRAMES_RELATED && leads_elsewhere(paths, code, site, &callee, frame))
      return FOOTING_BROKEN;
  }
  if (walk.stop == WALK_UNKNOWN) return FOOTING_NEEDS_REGISTER;
  /* A snapshot's stack may be cut short, and a return address of 0 is common in data. */
  bool early = walk.depth < FRAMES_RELATED;
  bool broken = walk.stop == WALK_BACKWARDS || (early && walk.stop == WALK_UNREADABLE) ||
                (paths && !walk.depth && walk.stop == WALK_OUTERMOST);
  return broken ? FOOTING_BROKEN : FOOTING_FIRM;
}

bool stack_holds_up(struct code *code, const struct registers *caller) {
  return footing_of(NULL, code, caller) != FOOTING_BROKEN;
}

/* The callers need the frame pointer. The frame has either kept it or saved it near its top. */
static bool find_frame_pointer(struct paths *paths, struct code *code,
                               const struct registers *frame, struct registers *caller) {
  const struct arch *arch = code->arch;
  uint64_t sp = caller->value[arch->sp], fp = frame->value[arch->fp];
  bool known = register_known(frame, arch->fp);
  for (unsigned i = 1; i <= SAVED_WORDS; i++) {
    struct registers trial = *caller;
    register_set(&trial, arch->fp, fp);
    if (known && fp - sp < LARGEST_FRAME && footing_of(paths, code, &trial) == FOOTING_FIRM) {
      *caller = trial;
      return true;
    }
    uint64_t slot = sp - (i + 1) * arch->word_size;
    known = slot >= frame->value[arch->sp] && code_read(code, slot, arch->word_size, &fp);
  }
  return false;
}

static bool try_caller(struct paths *paths, struct code *code, const struct registers *frame,
                       uint64_t pc, uint64_t sp, struct finding *finding, enum relation *relation) {
  struct registers caller = {.pc = pc};
  register_set(&caller, code->arch->sp, sp);
  *finding = (struct finding){caller, .returned_sp = sp};
  *relation = relate_caller(paths, code, frame, &caller, &finding->caller);
  if (*relation != RELATION_POSSIBLE) return *relation == RELATION_CONFIRMED;
  enum footing footing = footing_of(paths, code, &caller);
  if (footing != FOOTING_NEEDS_REGISTER) return footing == FOOTING_FIRM;
  return find_frame_pointer(paths, code, frame, &finding->caller);
}

bool scan_stack(struct paths *paths, struct code *code, const struct registers *frame,
                uint64_t *from, uint64_t to, struct finding *finding, enum relation *relation) {
  const struct arch *arch = code->arch;
  unsigned candidates = 0;
  if (!*from) {
    *from = frame->value[arch->sp];
    if (register_known(frame, arch->lr) &&
        try_caller(paths, code, frame, code_address(code, frame->value[arch->lr]), *from, finding,
                   relation))
      return true;
  }
  uint64_t word;
  while (*from < to && candidates < MAX_CANDIDATES && walk_read_word(code->walk, *from, &word)) {
    *from += arch->word_size;
    uint64_t pc = code_address(code, word);
    if (!code_is_executable(code, pc)) continue;
    candidates++;
    if (try_caller(paths, code, frame, pc, *from, finding, relation)) return true;
  }
  return false;
}
