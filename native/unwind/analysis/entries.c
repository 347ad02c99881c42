/* Finds a frame's caller by running its function on paper from the start. This serves where no
 * return can be reached: an endless loop, a last call that throws, a corrupt instruction. */
#include "unwind/analysis/findings.h"

enum {
  ENTRY_STEPS = 8000,
  PROLOGUE_REACH = 1 << 16, /* Bytes below the pc. */
  PROLOGUE_STEPS = 200000,  /* For all the prologues that are tried. */
  OTHER_FUNCTIONS = 2,
  OPENING_BYTES = 8,
  OPENING_STEPS = 8,
};

static bool holds_original(struct value value, unsigned number) {
  return value.kind == VALUE_ORIGINAL && value.bits == number;
}

static bool has_frame_record(const struct machine *machine) {
  const struct arch *arch = machine->code->arch;
  struct value fp = machine->slots[arch->fp];
  return fp.kind == VALUE_FRAME &&
         holds_original(machine_load(machine, fp, arch->word_size), arch->fp);
}

/* What to add to a VALUE_FRAME to get the real address. */
static bool find_displacement(const struct machine *machine, const struct registers *frame,
                              uint64_t *displacement) {
  const struct arch *arch = machine->code->arch;
  unsigned anchor =
      has_frame_record(machine) && register_known(frame, arch->fp) ? arch->fp : arch->sp;
  if (machine->slots[anchor].kind != VALUE_FRAME) return false;
  *displacement = frame->value[anchor] - machine->slots[anchor].bits;
  return true;
}

/* The value that a register, or ORIGINAL_RETURN, had at entry. `written` ones are not believed to
 * hold it still: the frame may have come by another path. */
static bool find_original(const struct machine *machine, const struct registers *frame,
                          uint64_t displacement, unsigned number, uint32_t written,
                          uint64_t *value) {
  const struct arch *arch = machine->code->arch;
  uint64_t slot;
  if (machine_find_saved(machine, number, &slot) && slot + displacement >= frame->value[arch->sp])
    return code_read(machine->code, slot + displacement, arch->word_size, value);
  for (unsigned i = 0; i < arch->register_count; i++) {
    if (!holds_original(machine->slots[i], number) || !register_known(frame, i) || written >> i & 1)
      continue;
    *value = frame->value[i];
    return true;
  }
  return false;
}

/* The caller, given a machine that has come from the function's entry to the frame's pc. */
static bool describe_caller(const struct machine *machine, const struct registers *frame,
                            uint32_t written, struct registers *caller) {
  const struct arch *arch = machine->code->arch;
  uint64_t displacement, value;
  if (!find_displacement(machine, frame, &displacement)) return false;
  uint64_t sp = ENTRY_SP + displacement + (arch->lr == REGISTER_NONE ? arch->word_size : 0);
  if (sp - frame->value[arch->sp] >= LARGEST_FRAME) return false;
  *caller = (struct registers){0};
  register_set(caller, arch->sp, sp);
  if (find_original(machine, frame, displacement, ORIGINAL_RETURN, 0, &value))
    caller->pc = code_address(machine->code, value);
  for (unsigned i = 0; i < arch->register_count; i++)
    if (arch->callee_saved >> i & 1 &&
        find_original(machine, frame, displacement, i, written, &value))
      register_set(caller, i, value);
  return true;
}

static bool opens_frame(struct code *code, uint64_t address) {
  uint8_t bytes[OPENING_BYTES];
  return effects_opens_frame(code->arch, bytes, code_bytes(code, address, bytes, sizeof bytes));
}

struct run {
  bool arrived, returns;
  bool open; /* It could go somewhere that was not followed. */
  bool sets_frame_pointer;
  uint32_t written;       /* On any path, other than by restoring it. */
  struct machine machine; /* As it arrived. */
};

/* Runs from `entry`. It arrives when it stands at the frame's pc, with `caller_sp` unless that is
 * 0. */
static struct run run_from(struct paths *paths, struct code *code, uint64_t entry,
                           const struct registers *frame, uint64_t caller_sp) {
  const struct arch *arch = code->arch;
  struct run run = {0};
  struct path *path = &paths->path;
  paths_begin(paths, code, entry, NULL, ENTRY_STEPS);
  paths->goal = frame->pc;
  while (!(run.arrived && run.written == UINT32_MAX) && paths_next(paths)) {
    if (path->resumed.adjacent && path->resumed.padded && opens_frame(code, path->pc)) continue;
    struct registers caller;
    if (path->pc == frame->pc && !run.arrived) {
      bool described = describe_caller(&path->machine, frame, 0, &caller);
      run.arrived = described && (!caller_sp || caller.value[arch->sp] == caller_sp);
      run.open |= !described;
      if (run.arrived) run.machine = path->machine;
    }
    path->machine.written = 0;
    machine_apply(&path->machine, &paths->instruction);
    for (uint32_t rest = path->machine.written; rest; rest &= rest - 1) {
      unsigned number = __builtin_ctz(rest);
      if (!holds_original(path->machine.slots[number], number)) run.written |= 1U << number;
    }
    if (paths->steps <= OPENING_STEPS && has_frame_record(&path->machine))
      run.sets_frame_pointer = true;

    enum flow flow = paths->instruction.flow;
    struct value target = path->machine.slots[SLOT_TARGET];
    uint64_t address;
    if (flow == FLOW_CALL && !(paths_target(paths, &address) && code_is_described(code, address)) &&
        caller_sp)
      run.written = UINT32_MAX; /* Generated code has conventions of its own. */
    if (paths->instruction.indirect && flow != FLOW_CALL) {
      run.returns |= holds_original(target, ORIGINAL_RETURN);
      if (holds_original(target, ORIGINAL_RETURN)) continue;
      bool links = paths->steps <= OPENING_STEPS && machine_sp(&path->machine).bits == ENTRY_SP &&
                   paths_target(paths, &address) && code_is_described(code, address); /* A PLT. */
      if (!links && (flow == FLOW_JUMP || !code_is_described(code, path->pc))) run.open = true;
      if (run.open && caller_sp) run.written = UINT32_MAX;
    }
    paths_follow(paths);
  }
  run.open |= paths->incomplete;
  if (run.open && caller_sp) run.written = UINT32_MAX;
  return run;
}

enum relation relate_caller(struct paths *paths, struct code *code, const struct registers *frame,
                            const struct registers *caller, struct registers *preserved) {
  struct call_site site = code_call_before(code, caller->pc);
  uint64_t sp = caller->value[code->arch->sp];
  if (!site.found)
    return code_returns_from_signal(code, caller->pc, sp) ? RELATION_POSSIBLE : RELATION_REFUTED;
  if (!site.direct) return RELATION_POSSIBLE;
  struct run run = run_from(paths, code, site.target, frame, sp);
  if (!run.arrived) return run.open ? RELATION_POSSIBLE : RELATION_REFUTED;
  /* Whatever the conventions, a frame pointer that points above the call is still the caller's. */
  unsigned fp = code->arch->fp;
  if (frame->value[fp] - sp < LARGEST_FRAME) run.written &= ~(UINT32_C(1) << fp);
  describe_caller(&run.machine, frame, run.written, preserved);
  preserved->pc = caller->pc;
  return RELATION_CONFIRMED;
}

/* Any byte may look like a push, so a prologue counts only if it leads to the pc and puts a live
 * return address where the function's would be. Of those, the lowest has seen all the others. */
struct prologue_search find_prologue(struct paths *paths, struct code *code,
                                     const struct registers *frame) {
  struct prologue_search search = {0};
  unsigned stride = code->arch->id == ARCH_AARCH64 ? 4 : 1;
  size_t steps = 0, others = 0;
  for (uint64_t back = 0; back < PROLOGUE_REACH && steps < PROLOGUE_STEPS; back += stride) {
    uint64_t entry = frame->pc - back;
    if (code->cancelled || !code_is_executable(code, entry)) break;
    if (!opens_frame(code, entry)) continue;
    if (code_is_described(code, entry)) break;
    struct run run = run_from(paths, code, entry, frame, 0);
    steps += paths->steps;
    search.keeps_frame_pointers |= run.sets_frame_pointer;
    /* Whole functions further down show that the frame's own has been passed. */
    if (search.found && run.returns && !run.arrived && ++others == OTHER_FUNCTIONS) break;
    struct registers caller, preserved;
    if (!run.arrived || !describe_caller(&run.machine, frame, run.written, &caller)) continue;
    enum relation relation = relate_caller(paths, code, frame, &caller, &preserved);
    steps += paths->steps;
    if (relation == RELATION_REFUTED || !stack_holds_up(code, &caller)) continue;
    search.found = true;
    search.finding = (struct finding){caller, caller.value[code->arch->sp], .witness = entry};
    if (relation == RELATION_CONFIRMED) break;
  }
  return search;
}
