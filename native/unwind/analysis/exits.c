/* Finds a frame's caller by running the rest of the frame on paper. Whatever the prologue did, the
 * epilogue undoes, so this holds at every instruction and needs no function's bounds. */
#include "unwind/analysis/findings.h"

/* Once there is an exit, others are sought among paths this much costlier, for this long. */
enum { COST_SLACK = 4, STEP_SLACK = 1500 };
enum { COST_NO_CALL = COST_SLACK + 1 };

struct search {
  struct paths *paths;
  struct code *code;
  uint64_t sp; /* The frame's. */
  const struct registers *through;
  struct finding *exits;
  size_t count;
  bool satisfied;
  unsigned last_cost;
  size_t last_step;
};

static bool is_on_stack(const struct search *search, uint64_t address) {
  return address >= search->sp && address - search->sp < LARGEST_FRAME;
}

static void add_exit(struct search *search, struct finding *exit) {
  const struct path *path = &search->paths->path;
  unsigned sp = search->code->arch->sp;
  exit->witness = path->pc;
  exit->cost += path->cost;
  /* A callee may not return at all, or may remove its arguments. */
  exit->doubtful |=
      path->trapped || (path->resumed.any && !stack_holds_up(search->code, &exit->caller));
  if (!exit->doubtful && !search->satisfied) {
    search->satisfied = true;
    search->last_cost = path->cost + COST_SLACK;
    search->last_step = search->paths->steps + STEP_SLACK;
  }
  for (size_t i = 0; i < search->count; i++) {
    struct finding *old = &search->exits[i];
    if (old->caller.pc != exit->caller.pc || old->caller.value[sp] != exit->caller.value[sp])
      continue;
    if (old->doubtful && !exit->doubtful) *old = *exit;
    return;
  }
  if (search->count < MAX_EXITS) search->exits[search->count++] = *exit;
}

/* The registers that the path holds unchanged copies in. What it computed is not the caller's. */
static struct registers copied_registers(const struct machine *machine) {
  struct registers registers = {0};
  for (unsigned i = 0; i < machine->code->arch->register_count; i++)
    if (value_is_copy(machine->slots[i])) register_set(&registers, i, machine->slots[i].bits);
  return registers;
}

/* The last call of a function may never return. The path then runs into the next function, which
 * seems to return to whatever is on top of the stack. */
static bool ran_into_next_function(const struct search *search, uint64_t call_sp) {
  const struct path *path = &search->paths->path;
  const struct arch *arch = search->code->arch;
  return arch->lr == REGISTER_NONE && path->resumed.any &&
         call_sp == path->resumed.sp + arch->word_size &&
         (path->resumed.padded || path->resumed.lowered);
}

/* Decides whether an indirect transfer leaves the frame. If not, it is only a jump. */
static bool take_return(struct search *search) {
  const struct machine *machine = &search->paths->path.machine;
  const struct effects *instruction = &search->paths->instruction;
  struct code *code = search->code;
  const struct arch *arch = code->arch;
  struct value target = machine->slots[SLOT_TARGET], sp = machine_sp(machine);
  if (!value_is_copy(target) || !value_is_known(sp)) return false;

  struct finding exit = {.caller = copied_registers(machine)};
  uint64_t pc = exit.caller.pc = code_address(code, target.bits), call_sp = sp.bits;
  exit.returned_sp = sp.bits + instruction->popped;
  bool popped =
      target.kind == VALUE_LOADED && is_on_stack(search, target.origin) && target.origin < sp.bits;
  if (popped && arch->lr == REGISTER_NONE) call_sp = target.origin + arch->word_size;
  register_set(&exit.caller, arch->sp, call_sp);

  struct call_site site = code_call_before(code, pc);
  bool described = code_is_described(code, pc - 1), returns = instruction->flow == FLOW_RETURN;
  bool from_link = arch->lr != REGISTER_NONE && returns;
  /* HotSpot's interpreter is entered with its return address in a register, and saves it lower. */
  bool saved = target.kind == VALUE_KEPT && target.origin;
  const struct unwind_map *stack = unwinder_map_at(code->walk->unwinder, search->sp);
  bool from_stack = target.kind == VALUE_LOADED && is_on_stack(search, target.origin) &&
                    (!stack || target.origin < stack->end);
  bool carried = returns && (saved || from_stack);
  if (!popped && !from_link && !carried && !(site.found && (returns || described || saved)))
    return false;
  if (!returns && !site.found && code_is_described(code, pc)) return false;
  /* V8's baseline code calls a routine that builds its frame, and so returns further down. */
  exit.unfinished = !described && search->sp - call_sp - 1 < LARGEST_FRAME;
  if (exit.unfinished) {
    call_sp =
        from_stack && arch->lr == REGISTER_NONE ? target.origin + arch->word_size : search->sp;
    register_set(&exit.caller, arch->sp, call_sp);
  }
  if (search->through && pc == search->through->pc && call_sp <= search->through->value[arch->sp])
    return false;
  if (!is_on_stack(search, call_sp) || !code_is_executable(code, pc) ||
      ran_into_next_function(search, call_sp))
    return true;
  /* Generated code may push a return address by hand, as HotSpot's interpreter does. */
  if (!site.found && described && !code_returns_from_signal(code, pc, call_sp)) return true;
  bool misaligned = arch->word_size == 8 && described && site.found && call_sp % 16;
  exit.cost = site.found ? 0 : COST_NO_CALL;
  exit.doubtful = misaligned && search->paths->path.resumed.any;
  add_exit(search, &exit);
  return true;
}

static enum read_status read_on_path(void *context, uint64_t address, void *buffer, size_t size) {
  const struct machine *machine = context;
  if (size != machine->code->arch->word_size)
    return memory_read(&machine->code->data, address, buffer, size);
  struct value value = machine_load(machine, (struct value){address, 0, VALUE_COMPUTED}, size);
  if (!value_is_copy(value)) return machine->code->cancelled ? READ_CANCELLED : READ_UNREADABLE;
  for (size_t i = 0; i < size; i++) ((uint8_t *)buffer)[i] = value.bits >> 8 * i;
  return READ_OK;
}

/* Lets the unwind data at the path's pc finish the job. */
static bool take_tables(struct search *search, bool only_tail_call) {
  struct path *path = &search->paths->path;
  struct code *code = search->code;
  const struct arch *arch = code->arch;
  struct value sp = machine_sp(&path->machine), fp = path->machine.slots[arch->fp];
  if (!value_is_known(sp)) return false;
  struct registers registers = copied_registers(&path->machine);
  registers.pc = path->pc;
  register_set(&registers, arch->sp, sp.bits);
  if (!only_tail_call && value_is_known(fp)) register_set(&registers, arch->fp, fp.bits);

  struct memory memory = {read_on_path, &path->machine};
  struct walk walk;
  code_begin_walk(code, &walk, &memory, &registers, true);
  if (!walk_step(&walk) || walk.frame.interrupted) return false;
  struct finding exit = {.caller = walk.frame.registers};
  uint64_t call_sp = exit.returned_sp = exit.caller.value[arch->sp];
  if (only_tail_call && call_sp != sp.bits + (arch->lr == REGISTER_NONE ? arch->word_size : 0))
    return false;
  if (!is_on_stack(search, call_sp) || ran_into_next_function(search, call_sp) ||
      !code_call_before(code, exit.caller.pc).found)
    return false;
  add_exit(search, &exit);
  return true;
}

/* A jump into described code is a tail call, or else goes on in the frame of an interpreter written
 * in assembly. LuaJIT's has one rule for all of its code, which is wrong where traces leave and
 * right again by the next dispatch. So only a function's entry and a dispatch are believed. */
static bool leaves_by_tables(struct search *search, uint64_t previous_end) {
  struct path *path = &search->paths->path;
  const struct effects *instruction = &search->paths->instruction;
  if (path->pc != previous_end) {
    bool was_described = path->described;
    path->described = code_is_described(search->code, path->pc);
    if (path->described && !was_described && take_tables(search, true)) return true;
  }
  return path->described && instruction->flow == FLOW_JUMP && instruction->indirect &&
         take_tables(search, false);
}

size_t find_exits(struct paths *paths, struct code *code, const struct unwind_frame *frame,
                  const struct registers *through, struct finding exits[MAX_EXITS]) {
  struct search search = {paths, code, frame->registers.value[code->arch->sp], through,
                          .exits = exits};
  paths_begin(paths, code, frame->registers.pc, &frame->registers, PATHS_MAX_STEPS);
  if (!frame->interrupted) paths_resume(paths);
  uint64_t previous_end = frame->registers.pc;
  while (paths_next(paths)) {
    struct path *path = &paths->path;
    if (search.satisfied && (path->cost > search.last_cost || paths->steps > search.last_step))
      break;
    bool left = leaves_by_tables(&search, previous_end);
    previous_end = path->pc + paths->instruction.length;
    if (left) continue;
    machine_apply(&path->machine, &paths->instruction);
    if (paths->instruction.indirect && paths->instruction.flow != FLOW_CALL && take_return(&search))
      continue;
    paths_follow(paths);
  }
  return search.count;
}
