#include "copy/flow.h"

enum { MAX_NODES = 4096, LARGEST_FRAME = 1 << 16, LARGEST_LOCAL = 256, PROSPECT_BUDGET = 96 };

/* The registers before one instruction, as far as every way from it to the position agrees. */
struct node {
  const struct insn *insn;
  struct registers registers;
  bool queued;
};

struct walk_back {
  struct code *code;
  const struct function *function;
  const struct position *start;
  struct sources *sources;
  struct passage *passage;
  VECTOR(struct node) nodes;
  VECTOR(uint32_t) queue;
  uint16_t *numbers; /* For each instruction, its node plus one. */
  bool gave_up;
};

/* Keeps what both know alike. True if that was less than `kept` knew. */
static bool meet(struct registers *kept, const struct registers *other) {
  uint32_t known = kept->known & other->known, before = kept->known;
  for (unsigned i = 0; i < REGISTER_LIMIT; i++)
    if (known >> i & 1 && kept->value[i] != other->value[i]) known &= ~(UINT32_C(1) << i);
  kept->known = known;
  return known != before;
}

static struct source *add_source(struct walk_back *walk, enum source_kind kind,
                                 const struct insn *insn, const struct registers *registers) {
  struct sources *sources = walk->sources;
  for (struct source *old = sources->items; old < sources->items + sources->count; old++) {
    if (old->kind != kind || old->position.registers.pc != registers->pc) continue;
    meet(&old->position.registers, registers);
    return old;
  }
  if (sources->count == FLOW_MAX_SOURCES) {
    walk->gave_up = sources->countless = true;
    sources->count--;
  }
  struct source *source = &sources->items[sources->count++];
  *source = (struct source){kind, insn, *walk->start};
  source->position.registers = *registers;
  return source;
}

static void reach(struct walk_back *walk, const struct insn *insn,
                  const struct registers *registers) {
  uint16_t *number = &walk->numbers[insn - walk->function->insns.items];
  if (*number) {
    struct node *node = &walk->nodes.items[*number - 1];
    if (!meet(&node->registers, registers) || node->queued) return;
    node->queued = true;
  } else if (walk->nodes.count < MAX_NODES &&
             vector_push(&walk->nodes, (struct node){insn, *registers, true})) {
    *number = walk->nodes.count;
  } else {
    walk->gave_up = true;
    return;
  }
  walk->gave_up |= !vector_push(&walk->queue, *number - 1U);
}

/* Whether the function gives away an address through which a callee could write the slot. */
static bool slot_escapes(const struct walk_back *walk, const struct registers *registers) {
  const struct arch *arch = walk->code->arch;
  for (size_t i = 0; i < walk->function->taken.count; i++) {
    const struct operand *taken = &walk->function->taken.items[i];
    uint64_t address;
    if (operand_address(arch, taken, registers, &address) &&
        walk->start->byte - address < LARGEST_LOCAL)
      return true;
  }
  return false;
}

void passage_add_store(struct passage *passage, const struct arch *arch, const struct insn *insn,
                       const struct registers *before) {
  uint64_t address;
  if (!insn->store.size) return;
  if (insn->counter != REGISTER_NONE || passage->store_count == FLOW_MAX_STORES ||
      !operand_address(arch, &insn->store, before, &address)) {
    passage->stores_elsewhere = true;
    return;
  }
  passage->stores[passage->store_count].address = address;
  passage->stores[passage->store_count++].size = insn->store.size;
}

static void note_passage(struct walk_back *walk, const struct insn *insn,
                         const struct registers *before) {
  struct passage *passage = walk->passage;
  if (!passage) return;
  bool calls = insn->flow == FLOW_CALL || insn->flow == FLOW_SYSCALL;
  address_set_add(&passage->addresses, insn->address);
  if (calls) address_set_add(&passage->addresses, insn->target);
  passage->stores_elsewhere |= calls;
  passage_add_store(passage, walk->code->arch, insn, before);
}

/* A result comes from before one of the callee's returns. */
static void enter_callee(struct walk_back *walk, const struct insn *call,
                         const struct registers *after) {
  const struct arch *arch = walk->code->arch;
  const struct function *callee = call->target ? code_function(walk->code, call->target) : NULL;
  bool plain = callee && callee->start == call->target && walk->start->call_count < FLOW_MAX_CALLS;
  for (size_t i = 0; plain && i < callee->insns.count; i++) {
    const struct insn *insn = &callee->insns.items[i];
    plain = insn->flow != FLOW_JUMP || function_insn(callee, insn->target);
  }
  if (!plain) add_source(walk, SOURCE_UNKNOWN, NULL, after);
  for (size_t i = 0; plain && i < callee->insns.count; i++) {
    const struct insn *insn = &callee->insns.items[i];
    if (insn->flow != FLOW_RETURN) continue;
    struct registers before = *after;
    insn_undo(arch, insn, &before);
    struct position *position = &add_source(walk, SOURCE_PASSED, NULL, &before)->position;
    position->call_count = walk->start->call_count + 1;
    position->calls[walk->start->call_count] = call->address;
  }
}

static void undo(const struct code *code, const struct insn *insn, struct registers *registers) {
  const struct arch *arch = code->arch;
  if (insn->flow == FLOW_CALL) {
    registers->known &= arch->callee_saved | place_bit(arch->sp);
    registers->pc = insn->address;
    return;
  }
  insn_undo(arch, insn, registers);
  if (insn->counter != REGISTER_NONE) registers->known &= ~(uint32_t)insn->written;
  /* What a prologue saved is still on the stack. */
  uint64_t address, value;
  for (const struct lane *lane = insn->lanes; lane < insn->lanes + insn->lane_count; lane++) {
    bool saves = lane->to == PLACE_MEMORY && lane->kind == LANE_MOVE &&
                 lane->size == arch->word_size && insn->store.base == arch->sp &&
                 (lane->from == arch->fp || lane->from == arch->lr) && lane->from != PLACE_NONE;
    if (saves && insn->adjustment_count && !register_known(registers, lane->from) &&
        operand_address(arch, &insn->store, registers, &address) &&
        arch_read_word(arch, code->memory, address + lane->to_byte, &value) == READ_OK)
      register_set(registers, lane->from, value);
  }
}

static bool writes_slot(struct walk_back *walk, const struct insn *insn,
                        const struct registers *before) {
  const struct arch *arch = walk->code->arch;
  uint64_t address;
  if (insn->flow == FLOW_CALL) {
    walk->gave_up |= slot_escapes(walk, before);
    return false;
  }
  if (!insn->store.size) return false;
  if (insn->counter == REGISTER_NONE && operand_address(arch, &insn->store, before, &address))
    return walk->start->byte - address < insn->store.size;
  walk->gave_up |= insn->store.base == arch->sp || slot_escapes(walk, before);
  return false;
}

static void pass_over(struct walk_back *walk, const struct insn *insn, struct registers registers) {
  const uint64_t followed = place_bit(walk->start->place);
  if (insn->flow == FLOW_CALL && followed & decoder_convention(walk->code->decoder)->results) {
    enter_callee(walk, insn, &registers);
    return;
  }
  undo(walk->code, insn, &registers);
  if (followed ? insn->written & followed : writes_slot(walk, insn, &registers)) {
    add_source(walk, SOURCE_INSN, insn, &registers);
    return;
  }
  note_passage(walk, insn, &registers);
  reach(walk, insn, &registers);
}

/* The call that entered the function, given the registers at its first instruction. */
static const struct insn *find_call(struct walk_back *walk, const struct registers *registers) {
  const struct arch *arch = walk->code->arch;
  const struct position *start = walk->start;
  uint64_t after = 0;
  if (start->call_count)
    after = start->calls[start->call_count - 1] + 1;
  else if (arch->lr != REGISTER_NONE)
    after = register_known(registers, arch->lr) ? registers->value[arch->lr] : 0;
  else if (register_known(registers, arch->sp))
    arch_read_word(arch, walk->code->memory, registers->value[arch->sp], &after);
  return after ? code_module_call(walk->code, after) : NULL;
}

static void leave_for_caller(struct walk_back *walk, const struct registers *registers) {
  const struct arch *arch = walk->code->arch;
  if (walk->start->place == PLACE_MEMORY && register_known(registers, arch->sp) &&
      walk->start->byte < registers->value[arch->sp])
    return; /* A local, on a way along which nothing set it. */
  const struct insn *call = find_call(walk, registers);
  /* A function that was called directly, but is not this one, got here by a tail call. A stub that
   * jumps through a pointer leaves the arguments alone. */
  const struct function *between = NULL;
  struct insn stub = {0};
  if (call && call->target && call->target != walk->function->start) {
    between = code_function(walk->code, call->target);
    for (uint64_t at = call->target; at < call->target + 16 && !stub.flow; at += stub.size)
      if (!code_insn_at(walk->code, at, &stub) || stub.store.size) break;
  }
  bool found = false;
  for (size_t i = 0; between && i < between->insns.count; i++) {
    const struct insn *jump = &between->insns.items[i];
    if (jump->flow == FLOW_CALL || jump->target != walk->function->start) continue;
    struct registers before = *registers;
    before.pc = jump->address;
    add_source(walk, SOURCE_PASSED, NULL, &before);
    found = true;
  }
  if (found) return;
  bool direct = call && (!call->target || call->target == walk->function->start ||
                         (stub.flow == FLOW_JUMP && !stub.target));
  if (!direct) {
    add_source(walk, SOURCE_UNKNOWN, NULL, registers);
    return;
  }
  struct registers before = *registers;
  insn_undo(arch, call, &before);
  struct position *position = &add_source(walk, SOURCE_PASSED, NULL, &before)->position;
  position->call_count = walk->start->call_count - (walk->start->call_count > 0);
}

static void visit(struct walk_back *walk, const struct node *node) {
  const struct insn *insn = node->insn, *first = walk->function->insns.items;
  size_t count;
  const struct edge *edges = function_edges(walk->function, insn, &count);
  for (size_t i = 0; i < count; i++) pass_over(walk, first + edges[i].from, node->registers);
  if (insn == first)
    leave_for_caller(walk, &node->registers);
  else if (insn_falls_through(insn - 1))
    pass_over(walk, insn - 1, node->registers);
  for (size_t i = 0; i < walk->function->entrances.count; i++) {
    const struct entrance *entrance = &walk->function->entrances.items[i];
    if (first + entrance->to != insn) continue;
    struct registers before = node->registers;
    if (entrance->from) before.pc = entrance->from;
    add_source(walk, entrance->from ? SOURCE_PASSED : SOURCE_UNKNOWN, NULL, &before);
  }
}

void flow_sources(struct code *code, const struct position *position, struct sources *sources,
                  struct passage *passage) {
  uint64_t pc = position->registers.pc;
  struct walk_back walk = {code, code_function_entered(code, pc), position, sources,
                           .passage = passage};
  const struct insn *insn = walk.function ? function_insn(walk.function, pc) : NULL;
  sources->count = 0;
  sources->countless = false;
  if (insn && insn->address == pc)
    walk.numbers = calloc(walk.function->insns.count, sizeof *walk.numbers);
  if (walk.numbers) reach(&walk, insn, &position->registers);
  while (walk.queue.count && walk.nodes.items && !walk.gave_up) {
    struct node *queued = &walk.nodes.items[walk.queue.items[--walk.queue.count]];
    queued->queued = false;
    struct node node = *queued;
    visit(&walk, &node);
  }
  if (walk.gave_up || !sources->count) {
    sources->items[0] = (struct source){SOURCE_UNKNOWN, NULL, *position};
    sources->count = 1;
  }
  free(walk.numbers);
  vector_deinit(&walk.nodes);
  vector_deinit(&walk.queue);
}

const struct lane *source_lane(const struct arch *arch, const struct source *source,
                               unsigned *offset) {
  const struct position *position = &source->position;
  uint64_t byte = position->byte, stored;
  if (position->place == PLACE_MEMORY) {
    if (!operand_address(arch, &source->insn->store, &position->registers, &stored)) return NULL;
    byte -= stored;
  }
  const struct lane *lane = insn_lane(source->insn, position->place, byte);
  if (lane) *offset = byte - lane->to_byte;
  return lane;
}

bool flow_is_reload(struct code *code, const struct insn *insn, const struct position *before,
                    unsigned offset, struct position *slot) {
  const struct arch *arch = code->arch;
  const struct registers *registers = &before->registers;
  uint64_t address;
  if (!operand_in_frame(arch, &insn->load) || insn->load.index != REGISTER_NONE ||
      insn->written >> PLACE_VECTOR || !operand_address(arch, &insn->load, registers, &address))
    return false;
  if (register_known(registers, arch->sp) &&
      address + arch->red_zone - registers->value[arch->sp] >= LARGEST_FRAME)
    return false; /* The frame pointer's register, put to another use. */
  *slot = *before;
  slot->place = PLACE_MEMORY;
  slot->byte = address + offset;

  /* It must have been stored whole, in this function or, as an argument, by its caller. */
  struct sources sources;
  flow_sources(code, slot, &sources, NULL);
  if (sources.count == 1 && sources.items[0].kind == SOURCE_PASSED) {
    struct position caller = sources.items[0].position;
    flow_sources(code, &caller, &sources, NULL);
  }
  unsigned whole = insn->load.size < arch->word_size ? insn->load.size : arch->word_size;
  for (unsigned i = 0; i < sources.count; i++)
    if (sources.items[i].kind != SOURCE_INSN || sources.items[i].insn->store.size < whole)
      return false;
  return true;
}

struct prospecting {
  struct code *code;
  unsigned enough; /* The prospects after which no other way need be tried. */
  struct {
    uint64_t pc, byte;
    uint8_t place, prospects;
  } seen[PROSPECT_BUDGET];
  unsigned count;
};

static unsigned prospect(struct prospecting *search, const struct position *position);

static unsigned prospect_input(struct prospecting *search, const struct insn *insn,
                               const struct position *before, unsigned place, unsigned byte) {
  if (place == PLACE_NONE) return PROSPECT_COMPUTED;
  struct position input = *before;
  input.place = place;
  input.byte = byte;
  if (place == PLACE_MEMORY && !flow_is_reload(search->code, insn, before, byte, &input))
    return PROSPECT_LOADED;
  return prospect(search, &input);
}

static unsigned prospect_source(struct prospecting *search, const struct source *source) {
  if (source->kind == SOURCE_UNKNOWN) return PROSPECT_LOADED;
  if (source->kind == SOURCE_PASSED) return prospect(search, &source->position);
  unsigned offset;
  const struct lane *lane = source_lane(search->code->arch, source, &offset);
  if (!lane) return source->insn->operation ? PROSPECT_COMPUTED : PROSPECT_LOADED;
  if (lane->kind == LANE_ZERO) return PROSPECT_ZERO;
  const struct insn *insn = source->insn;
  unsigned a =
      prospect_input(search, insn, &source->position, lane->from, lane->from_byte + offset);
  if (lane->kind == LANE_MOVE) return a;
  if (lane->kind == LANE_SHIFT) return a | PROSPECT_COMPUTED;
  unsigned b =
      prospect_input(search, insn, &source->position, lane->other, lane->other_byte + offset);
  if (lane->kind == LANE_EITHER || lane->kind == LANE_SHUFFLE) return a | b;
  if (a == PROSPECT_ZERO || b == PROSPECT_ZERO) return a == PROSPECT_ZERO ? b : a;
  unsigned changed = (a | b) & (PROSPECT_MERGED | PROSPECT_ALTERED);
  if ((a | b) & PROSPECT_LOADED)
    changed |= lane->kind == LANE_MERGE ? PROSPECT_MERGED : PROSPECT_ALTERED;
  return PROSPECT_COMPUTED | changed;
}

static unsigned prospect(struct prospecting *search, const struct position *position) {
  /* One that is still being worked out has been reached round a loop, and adds nothing. */
  for (unsigned i = 0; i < search->count; i++)
    if (search->seen[i].pc == position->registers.pc && search->seen[i].byte == position->byte &&
        search->seen[i].place == position->place)
      return search->seen[i].prospects;
  struct sources *sources = search->count < PROSPECT_BUDGET ? malloc(sizeof *sources) : NULL;
  if (!sources) return PROSPECT_LOADED;
  unsigned slot = search->count++, prospects = 0;
  search->seen[slot].pc = position->registers.pc;
  search->seen[slot].byte = position->byte;
  search->seen[slot].place = position->place;
  search->seen[slot].prospects = 0;
  flow_sources(search->code, position, sources, NULL);
  for (unsigned i = 0; i < sources->count && !(prospects & search->enough); i++)
    prospects |= prospect_source(search, &sources->items[i]);
  free(sources);
  return search->seen[slot].prospects = prospects;
}

unsigned flow_prospects(struct code *code, const struct position *position) {
  struct prospecting search = {code, .enough = PROSPECT_LOADED};
  return prospect(&search, position);
}

unsigned flow_input_prospects(struct code *code, const struct insn *insn,
                              const struct position *before, unsigned place, unsigned byte) {
  struct prospecting search = {code, .enough = PROSPECT_LOADED};
  return prospect_input(&search, insn, before, place, byte);
}

bool flow_input_is_zero(struct code *code, const struct insn *insn, const struct position *before,
                        unsigned place, unsigned byte) {
  struct prospecting search = {code, .enough = ~(unsigned)PROSPECT_ZERO};
  return prospect_input(&search, insn, before, place, byte) == PROSPECT_ZERO;
}
