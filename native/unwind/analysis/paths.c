#include "unwind/analysis/paths.h"

enum { MAX_WAITING = 1024, MAX_TABLE_ENTRIES = 256, CERTAIN_STEPS = 400 };
enum { COST_TURN = 1, COST_CALL = 2, COST_TABLE = 2, COST_STACK_LOOP = 4, COST_TRAP = 16 };

/* In place of a stack pointer, in visits that are not of an instruction. */
enum { MARK_NO_SP = 1, MARK_BRANCH = 2, MARK_TABLE = 3 };

void paths_deinit(struct paths *paths) {
  vector_deinit(&paths->stores.all);
  vector_deinit(&paths->waiting);
}

void paths_begin(struct paths *paths, struct code *code, uint64_t pc,
                 const struct registers *registers, size_t limit) {
  if (!++paths->generation) {
    memset(paths->visits, 0, sizeof paths->visits);
    paths->generation = 1;
  }
  paths->goal = paths->steps = paths->stores.all.count = paths->waiting.count = 0;
  paths->limit = limit < PATHS_MAX_STEPS ? limit : PATHS_MAX_STEPS;
  paths->unused = 0;
  memset(paths->by_cost, 0, sizeof paths->by_cost);
  paths->incomplete = false;
  paths->following = true;
  paths->path = (struct path){.pc = pc};
  if (registers)
    machine_init_frame(&paths->path.machine, code, &paths->stores, registers);
  else
    machine_init_entry(&paths->path.machine, code, &paths->stores);
}

/* A step makes at most two visits, so the set never fills. */
static bool first_visit(struct paths *paths, uint64_t address, uint64_t sp) {
  uint64_t key = (address ^ (sp << 40 | sp >> 24)) * UINT64_C(0x9e3779b97f4a7c15);
  for (uint64_t at = key >> 40;; at++) {
    struct visit *visit = &paths->visits[at % PATHS_VISITS];
    if (visit->generation != paths->generation) {
      *visit = (struct visit){key, paths->generation};
      return true;
    }
    if (visit->key == key) return false;
  }
}

static void set_aside(struct paths *paths, uint64_t pc, unsigned extra) {
  unsigned cost = paths->path.cost + extra;
  if (cost >= PATHS_COSTS) cost = PATHS_COSTS - 1;
  if (!paths->unused) {
    if (paths->waiting.count == MAX_WAITING ||
        !vector_reserve(&paths->waiting, paths->waiting.count + 1)) {
      paths->incomplete = true;
      return;
    }
    paths->waiting.items[paths->waiting.count].next = 0;
    paths->unused = ++paths->waiting.count;
  }
  uint32_t number = paths->unused;
  struct path *path = &paths->waiting.items[number - 1];
  paths->unused = path->next;
  *path = paths->path;
  path->pc = pc;
  path->cost = cost;
  path->next = paths->by_cost[cost];
  paths->by_cost[cost] = number;
}

/* Costs only grow, so no path that waits is cheaper than the one that has just ended. */
static bool take_cheapest(struct paths *paths) {
  for (unsigned cost = paths->path.cost; cost < PATHS_COSTS; cost++) {
    uint32_t number = paths->by_cost[cost];
    if (!number) continue;
    struct path *path = &paths->waiting.items[number - 1];
    paths->path = *path;
    paths->by_cost[cost] = path->next;
    path->next = paths->unused;
    paths->unused = number;
    return true;
  }
  return false;
}

bool paths_next(struct paths *paths) {
  struct path *path = &paths->path;
  struct code *code = path->machine.code;
  while (paths->following || take_cheapest(paths)) {
    paths->following = false;
    if (paths->steps == paths->limit || code->cancelled) {
      paths->incomplete = true;
      return false;
    }
    struct value sp = machine_sp(&path->machine);
    paths->repeating = !first_visit(paths, path->pc, value_is_known(sp) ? sp.bits : MARK_NO_SP);
    /* A short loop is run in full if it is known to run: it may be moving the return address. */
    if (paths->repeating && (path->cost || paths->steps > CERTAIN_STEPS)) continue;
    paths->steps++;
    if (value_is_known(sp) && sp.bits < path->resumed.sp) path->resumed.lowered = true;
    if (code_decode(code, path->pc, &paths->instruction)) return true;
    paths->instruction = (struct effects){.flow = FLOW_STOP};
    if (path->pc == paths->goal) return true;
    if (!path->resumed.adjacent) paths->incomplete = true;
  }
  return false;
}

void paths_resume(struct paths *paths) {
  struct path *path = &paths->path;
  path->resumed.any = path->resumed.adjacent = true;
  path->resumed.padded = path->resumed.lowered = false;
  path->resumed.sp = machine_sp(&path->machine).bits;
}

bool paths_target(const struct paths *paths, uint64_t *target) {
  const struct machine *machine = &paths->path.machine;
  struct value value = machine->slots[SLOT_TARGET];
  bool indirect = paths->instruction.indirect;
  *target = indirect ? code_address(machine->code, value.bits) : paths->instruction.target;
  return !indirect || (value_is_known(value) && value.kind != VALUE_FRAME);
}

/* A switch or an interpreter's dispatch: any entry may be the one that leads out. */
static void follow_table(struct paths *paths, uint64_t table) {
  struct code *code = paths->path.machine.code;
  unsigned word = code->arch->word_size;
  if (!table || !first_visit(paths, table, MARK_TABLE)) return;
  bool described = code_is_described(code, paths->path.pc);
  uint64_t previous = 0;
  for (unsigned i = 0; i < MAX_TABLE_ENTRIES; i++) {
    struct value slot = {table + i * word, 0, VALUE_COMPUTED};
    struct value entry = machine_load(&paths->path.machine, slot, word);
    if (!value_is_known(entry) || !code_is_executable(code, entry.bits) ||
        code_is_described(code, entry.bits) != described)
      break;
    if (entry.bits != previous) set_aside(paths, entry.bits, COST_TABLE);
    previous = entry.bits;
  }
}

static void follow_branch(struct paths *paths, uint64_t next) {
  struct path *path = &paths->path;
  uint64_t target = paths->instruction.target;
  enum verdict verdict = machine_decide(&path->machine, paths->instruction.condition);
  /* To come by again, the stack pointer must differ. Only a decided loop may do that freely. */
  if (verdict == VERDICT_EITHER && !first_visit(paths, path->pc, MARK_BRANCH)) {
    set_aside(paths, target, COST_STACK_LOOP);
    set_aside(paths, next, COST_STACK_LOOP);
    return;
  }
  if (!paths->repeating)
    set_aside(paths, verdict == VERDICT_YES ? next : target,
              verdict == VERDICT_EITHER ? 0 : COST_TURN);
  path->pc = verdict == VERDICT_YES ? target : next;
  paths->following = true;
}

static void follow_call(struct paths *paths, uint64_t next) {
  struct machine *machine = &paths->path.machine;
  uint64_t target;
  bool known = paths_target(paths, &target);
  if (known && machine_callee_builds_frame(machine, target)) {
    machine_enter_call(machine, next);
    paths->path.pc = target;
    paths->following = true;
    return;
  }
  machine_skip_call(machine, known ? code_popped_by(machine->code, target) : 0);
  paths_resume(paths);
  set_aside(paths, next, COST_CALL);
}

void paths_follow(struct paths *paths) {
  struct path *path = &paths->path;
  const struct effects *instruction = &paths->instruction;
  uint64_t next = (path->pc + instruction->length) & arch_word_mask(path->machine.code->arch);
  uint64_t table = path->machine.table, target;
  bool after_trap = path->trapped && path->resumed.adjacent;
  if (instruction->flow != FLOW_NEXT) path->machine.table = 0;
  if (!instruction->padding) path->resumed.adjacent = false;
  path->resumed.padded |= path->resumed.adjacent;

  switch (instruction->flow) {
  case FLOW_NEXT:
    path->pc = next;
    paths->following = true;
    break;
  case FLOW_BRANCH: follow_branch(paths, next); break;
  case FLOW_JUMP:
  case FLOW_RETURN:
    if (instruction->indirect) follow_table(paths, table);
    paths->following = paths_target(paths, &target);
    path->pc = target;
    break;
  case FLOW_CALL: follow_call(paths, next); break;
  case FLOW_TRAP:
    if (after_trap) break; /* A run of traps is padding. */
    path->trapped = true;
    paths_resume(paths);
    set_aside(paths, next, COST_TRAP);
    break;
  default: break;
  }
}
