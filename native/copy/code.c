#include "copy/code.h"

enum { MAX_FUNCTION_SIZE = 1 << 20, MAX_TABLE_ENTRIES = 1024, LOOP_REACH = 96 };
/* How far before a function the hand-written ones that share its body can end. */
enum { SIBLING_REACH = 256, SMALLEST_SIBLING = 8, LARGEST_SIBLING = 256 };

static bool insn_jumps(const struct insn *insn) {
  return insn->flow == FLOW_BRANCH || insn->flow == FLOW_JUMP;
}

static void function_destroy(struct function *function) {
  vector_deinit(&function->insns);
  vector_deinit(&function->edges);
  vector_deinit(&function->taken);
  vector_deinit(&function->entrances);
  free(function);
}

void code_forget(struct code *code) {
  for (size_t i = 0; i < code->functions.count; i++) function_destroy(code->functions.items[i]);
  vector_deinit(&code->functions);
}

bool code_insn_at(struct code *code, uint64_t address, struct insn *insn) {
  uint8_t bytes[INSN_MAX_SIZE];
  size_t size = sizeof bytes;
  if (memory_read(code->memory, address, bytes, size) != READ_OK) {
    size = SMALLEST_PAGE - address % SMALLEST_PAGE;
    if (size > sizeof bytes || memory_read(code->memory, address, bytes, size) != READ_OK)
      return false;
  }
  return decoder_decode(code->decoder, bytes, size, address, insn);
}

const struct insn *function_insn(const struct function *function, uint64_t address) {
  size_t low = 0, high = function->insns.count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    const struct insn *insn = &function->insns.items[middle];
    if (address - insn->address < insn->size) return insn;
    if (address < insn->address)
      high = middle;
    else
      low = middle + 1;
  }
  return NULL;
}

const struct edge *function_edges(const struct function *function, const struct insn *insn,
                                  size_t *count) {
  size_t to = insn - function->insns.items, low = 0, high = function->edges.count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (function->edges.items[middle].to < to)
      low = middle + 1;
    else
      high = middle;
  }
  for (*count = 0; low + *count < function->edges.count; ++*count)
    if (function->edges.items[low + *count].to != to) break;
  return *count ? &function->edges.items[low] : NULL;
}

const struct insn *function_loop(const struct function *function, const struct insn *insn,
                                 const struct insn **head) {
  const struct insn *end = function->insns.items + function->insns.count;
  for (const struct insn *later = insn; later < end && later < insn + LOOP_REACH; later++) {
    *head = insn_jumps(later) ? function_insn(function, later->target) : NULL;
    if (*head && *head <= insn && later - *head < LOOP_REACH) return later;
    if (later->flow == FLOW_RETURN) break;
  }
  return NULL;
}

static bool is_switch(const struct insn *insn) {
  bool through_pointer = insn->load.size && insn->load.index == REGISTER_NONE;
  return insn->flow == FLOW_JUMP && !insn->target && !through_pointer;
}

/* False if the target is not an instruction of the function, or memory runs out. */
static bool add_edge(struct function *function, const struct insn *from, uint64_t target) {
  const struct insn *to = function_insn(function, target), *first = function->insns.items;
  return to && to->address == target &&
         vector_push(&function->edges, (struct edge){to - first, from - first});
}

/* A switch's table holds addresses, or 32-bit offsets from the table's own address. */
static void add_table(struct code *code, struct function *function, const struct insn *jump) {
  const struct insn *lea = jump;
  while (lea > function->insns.items && jump - lea < 8 &&
         !(lea->computed_address.size && lea->computed_address.base == REGISTER_NONE))
    lea--;
  bool absolute = jump->load.size && jump->load.base == REGISTER_NONE;
  if (!absolute && !lea->computed_address.size) return;
  uint64_t table = absolute ? jump->load.displacement : lea->computed_address.displacement;
  size_t size = absolute ? code->arch->word_size : 4;
  for (size_t i = 0; i < MAX_TABLE_ENTRIES; i++) {
    uint8_t bytes[8];
    if (memory_read(code->memory, table + i * size, bytes, size) != READ_OK) return;
    uint64_t entry = arch_integer(code->arch, bytes, size);
    if (!add_edge(function, jump, absolute ? entry : table + (int32_t)entry)) return;
  }
}

static int by_destination(const void *a, const void *b) {
  const struct edge *x = a, *y = b;
  return x->to != y->to ? (x->to > y->to) - (x->to < y->to)
                        : (x->from > y->from) - (x->from < y->from);
}

static void sort_edges(struct function *function, int (*order)(const void *, const void *)) {
  if (function->edges.count)
    qsort(function->edges.items, function->edges.count, sizeof(struct edge), order);
}

static int by_source(const void *a, const void *b) {
  const struct edge *x = a, *y = b;
  return (x->from > y->from) - (x->from < y->from);
}

/* Marks all that can be reached from an instruction. The edges are sorted by source. `pending` has
 * room for every edge, and one more. */
static void flood(const struct function *function, uint32_t start, bool *reached,
                  uint32_t *pending) {
  const struct edge *edges = function->edges.items;
  size_t count = 0, edge;
  for (pending[count++] = start; count;)
    for (uint32_t at = pending[--count]; at < function->insns.count && !reached[at]; at++) {
      reached[at] = true;
      PARTITION_POINT(edge, function->edges.count, edges[edge].from < at);
      while (edge < function->edges.count && edges[edge].from == at)
        pending[count++] = edges[edge++].to;
      if (!insn_falls_through(&function->insns.items[at])) break;
    }
}

/* Code that cannot be reached from the start, even if it is a loop and so reaches itself, must be
 * reached by one of the computed jumps, or else from outside. */
static bool adopt_orphans(struct function *function) {
  const struct insn *first = function->insns.items, *end = first + function->insns.count;
  bool *reached = calloc(function->insns.count, sizeof *reached);
  uint32_t *pending = calloc(function->edges.count + 1, sizeof *pending);
  VECTOR(uint32_t) orphans = {0};
  bool enough = reached && pending, adopted = false;
  sort_edges(function, by_source);
  for (uint32_t i = 0; enough && i < function->insns.count; i++) {
    if (reached[i] || (i && first[i].padding)) continue;
    if (i) enough = vector_push(&orphans, i);
    flood(function, i, reached, pending);
  }
  for (const struct insn *insn = first; insn < end; insn++)
    for (size_t i = 0; is_switch(insn) && i < orphans.count && i < MAX_TABLE_ENTRIES; i++)
      adopted |= add_edge(function, insn, first[orphans.items[i]].address);
  for (size_t i = 0; enough && !adopted && i < orphans.count; i++)
    enough = vector_push(&function->entrances, (struct entrance){orphans.items[i], 0});
  vector_deinit(&orphans);
  free(pending);
  free(reached);
  return enough;
}

/* The call that a failed check of the stack's canary makes does not return. */
static void end_failed_checks(struct function *function) {
  struct insn *first = function->insns.items, *end = first + function->insns.count;
  for (struct insn *check = first; check + 2 < end; check++) {
    bool reads_canary = check->load.thread_local && check->load.base == REGISTER_NONE &&
                        (check->load.displacement == 0x28 || check->load.displacement == 0x14);
    if (!reads_canary || check[1].flow != FLOW_BRANCH) continue;
    struct insn *ways[] = {check + 2, (struct insn *)function_insn(function, check[1].target)};
    for (unsigned i = 0; i < 2; i++)
      if (ways[i] && ways[i]->flow == FLOW_CALL) ways[i]->flow = FLOW_TRAP;
  }
}

static bool note_taken(const struct arch *arch, struct function *function,
                       const struct insn *insn) {
  struct operand taken = insn->computed_address;
  const struct lane *lane = insn->lanes;
  if (insn->lane_count && lane->kind == LANE_MOVE && lane->from == arch->sp && lane->to != arch->fp)
    taken = (struct operand){.size = 1, .base = arch->sp};
  taken.index = REGISTER_NONE;
  return !operand_in_frame(arch, &taken) || vector_push(&function->taken, taken);
}

/* rr.soft diverts each long branch to a stub, which counts a tick and then branches as it would
 * have. Puts the file's branch back in place of such a jump. */
static void undo_diversion(struct code *code, const struct function *function, struct insn *insn) {
  if (insn->flow != FLOW_JUMP || !insn->target || !code->modules.files.read ||
      insn->target - function->start < function->end - function->start)
    return;
  struct code on_disk = {code->arch, code->decoder, .memory = &code->modules.files};
  struct insn original;
  if (code_insn_at(&on_disk, insn->address, &original) && original.flow == FLOW_BRANCH)
    *insn = original;
}

static bool decode_function(struct code *code, struct function *function) {
  size_t size = function->end - function->start;
  uint8_t *bytes = malloc(size);
  bool decoded = bytes && memory_read(code->memory, function->start, bytes, size) == READ_OK;
  for (size_t at = 0; decoded && at < size;) {
    struct insn insn;
    decoded = decoder_decode(code->decoder, bytes + at, size - at, function->start + at, &insn);
    if (decoded) undo_diversion(code, function, &insn);
    decoded =
        decoded && vector_push(&function->insns, insn) && note_taken(code->arch, function, &insn);
    at += insn.size;
  }
  free(bytes);
  if (!decoded || !function->insns.count) return false;
  end_failed_checks(function);

  for (size_t i = 0; i < function->insns.count; i++) {
    const struct insn *insn = &function->insns.items[i];
    if (is_switch(insn))
      add_table(code, function, insn);
    else if (insn_jumps(insn))
      add_edge(function, insn, insn->target);
  }
  if (!adopt_orphans(function)) return false;
  sort_edges(function, by_destination);
  return true;
}

static struct function *function_at(struct code *code, uint64_t address) {
  struct function *function = NULL;
  for (size_t i = code->functions.count; i-- && !function;) {
    struct function *known = code->functions.items[i];
    if (address >= known->start && address < known->end) function = known;
  }
  uint64_t start, end;
  if (!function && code->modules.function(code->modules.context, address, &start, &end) &&
      address >= start && address < end && end - start <= MAX_FUNCTION_SIZE &&
      vector_reserve(&code->functions, code->functions.count + 1)) {
    function = calloc(1, sizeof *function);
    if (!function) return NULL;
    *function = (struct function){.start = start, .end = end};
    /* One that cannot be decoded is kept empty, so that it is not tried again. */
    if (!decode_function(code, function)) vector_deinit(&function->insns);
    code->functions.items[code->functions.count++] = function;
  }
  return function && function->insns.count ? function : NULL;
}

/* Notes the jumps by which `other` enters the middle of `function`. */
static void note_entrances(struct function *function, const struct function *other) {
  for (size_t i = 0; other && other != function && i < other->insns.count; i++) {
    const struct insn *jump = &other->insns.items[i];
    const struct insn *to = insn_jumps(jump) ? function_insn(function, jump->target) : NULL;
    if (!to || to == function->insns.items) continue;
    struct entrance entrance = {to - function->insns.items, jump->address};
    size_t at = 0;
    for (const struct entrance *old = function->entrances.items; at < function->entrances.count;
         at++)
      if (old[at].to == entrance.to && (!old[at].from || old[at].from == entrance.from)) break;
    if (!vector_reserve(&function->entrances, at + 1)) return;
    function->entrances.items[at] = entrance;
    function->entrances.count += at == function->entrances.count;
  }
}

/* A compiler's cold part is jumped to and jumps back. glibc's variants of a routine stand just
 * before the one whose body they share. */
const struct function *code_function_entered(struct code *code, uint64_t address) {
  struct function *function = function_at(code, address);
  if (!function || function->entrances_sought) return function;
  function->entrances_sought = true;
  for (size_t i = 0; i < function->insns.count; i++) {
    const struct insn *jump = &function->insns.items[i];
    if (insn_jumps(jump) && jump->target && !function_insn(function, jump->target))
      note_entrances(function, function_at(code, jump->target));
  }
  for (uint64_t back = 1, start, end; back < SIBLING_REACH; back += SMALLEST_SIBLING)
    if (code->modules.function(code->modules.context, function->start - back, &start, &end) &&
        end - start <= LARGEST_SIBLING)
      note_entrances(function, function_at(code, start));
  return function;
}

const struct function *code_function(struct code *code, uint64_t address) {
  return function_at(code, address);
}

const struct insn *code_module_insn(struct code *code, uint64_t address) {
  const struct function *function = function_at(code, address);
  return function ? function_insn(function, address) : NULL;
}

const struct insn *code_module_call(struct code *code, uint64_t address) {
  const struct insn *insn = code_module_insn(code, address - 1);
  return insn && insn->flow == FLOW_CALL ? insn : NULL;
}
