#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "unwind/expression.h"
#include "unwind/lookup.h"

/* Real stacks have a few frames that take no stack, and a few signals handled on another stack. */
enum { MAX_LEVEL_STEPS = 16, MAX_FALLS = 64 };

#define HOT static inline __attribute__((always_inline))

/* The bits above the address width, which is the smallest of Linux's that holds every map and
 * the stack, which a snapshot may not list. */
static uint64_t default_signature_mask(const struct address_space *space,
                                       const struct registers *registers) {
  static const unsigned WIDTHS[] = {39, 42, 47, 48};
  if (space->arch->id != ARCH_AARCH64) return 0;
  size_t count = space->regions.count;
  uint64_t highest = count ? space->regions.items[count - 1].map.end - 1 : UINT64_MAX >> 16;
  if (register_known(registers, space->arch->sp))
    highest |= registers->value[space->arch->sp] & UINT64_MAX >> 8; /* Less its tag. */
  for (size_t i = 0; i < COUNT_OF(WIDTHS); i++)
    if (!(highest >> WIDTHS[i])) return UINT64_MAX << WIDTHS[i];
  return UINT64_MAX << 52;
}

void walk_init(struct walk *walk, struct unwinder *unwinder, const struct memory *memory,
               const struct registers *registers) {
  *walk = (struct walk){.unwinder = unwinder,
                        .arch = unwinder->arch,
                        .memory = memory,
                        .stack_end = UINT64_MAX,
                        .signature_mask = default_signature_mask(&unwinder->space, registers),
                        .frame = {*registers, METHOD_CONTEXT, true}};
  walk->frame.registers.pc &= ~walk->signature_mask;
}

static bool is_native(const struct arch *arch) {
  return arch->word_size == 8 && arch->big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

HOT bool read_word(struct walk *walk, uint64_t address, uint64_t *word) {
  const struct arch *arch = walk->arch;
  if (address < walk->stack_start || address >= walk->stack_end ||
      walk->stack_end - address < arch->word_size)
    return false;
  uint8_t buffer[8];
  const uint8_t *bytes = buffer;
  if (walk->stack_bytes) {
    bytes = walk->stack_bytes + (address - walk->stack_start);
  } else {
    enum read_status status = memory_read(walk->memory, address, buffer, arch->word_size);
    if (status == READ_CANCELLED) walk->stop = WALK_CANCELLED;
    if (status != READ_OK) return false;
  }
  if (is_native(arch))
    memcpy(word, bytes, 8);
  else
    *word = arch_integer(arch, bytes, arch->word_size);
  return true;
}

bool walk_read_word(struct walk *walk, uint64_t address, uint64_t *word) {
  return read_word(walk, address, word);
}

/* `cfa` is NULL for the CFA's own rule. WALK_GOING means success. */
HOT enum walk_stop evaluate(struct walk *walk, struct rule rule, const uint64_t *cfa,
                            uint64_t *value) {
  const struct registers *registers = &walk->frame.registers;
  if (rule.kind == RULE_LOAD || rule.kind == RULE_VALUE) {
    if (cfa && rule.base == BASE_CFA)
      *value = *cfa;
    else if (register_known(registers, rule.base))
      *value = registers->value[rule.base];
    else
      return WALK_UNKNOWN;
    *value = (*value + (uint64_t)rule.offset) & arch_word_mask(walk->arch);
  } else if (rule.kind == RULE_LOAD_EXPRESSION || rule.kind == RULE_VALUE_EXPRESSION) {
    uint64_t result;
    enum walk_stop stop =
        expression_evaluate(walk, rule_pool_at(&walk->unwinder->pool, rule.offset), cfa, &result);
    if (stop == WALK_BAD_RULE) walk->detail = refusal_text(REFUSED_EXPRESSION);
    if (stop) return stop;
    *value = result;
  } else {
    return WALK_UNKNOWN;
  }
  bool loads = rule.kind == RULE_LOAD || rule.kind == RULE_LOAD_EXPRESSION;
  return !loads || read_word(walk, *value, value) ? WALK_GOING : WALK_UNREADABLE;
}

/* Checks a step to (pc, sp), and if it is sound, takes it. The other registers are left as is. */
HOT enum walk_stop arrive(struct walk *walk, uint64_t pc, uint64_t sp, enum unwind_method method) {
  struct registers *registers = &walk->frame.registers;
  bool signal = method == METHOD_SIGNAL;
  pc &= ~walk->signature_mask;
  if (walk->stop) return walk->stop;
  if (!pc && !signal) return WALK_OUTERMOST;
  if (walk->depth + 1 >= WALK_MAX_FRAMES) return WALK_LIMIT;
  uint64_t old_sp =
      register_known(registers, walk->arch->sp) ? registers->value[walk->arch->sp] : 0;
  if (sp > old_sp)
    walk->level_steps = 0;
  else if (sp < old_sp ? !signal || ++walk->falls > MAX_FALLS
                       : pc == registers->pc || ++walk->level_steps > MAX_LEVEL_STEPS)
    return WALK_BACKWARDS;
  registers->pc = pc;
  walk->frame.method = method;
  walk->frame.interrupted = signal;
  walk->depth++;
  walk->unwinder->frames[method]++;
  return WALK_GOING;
}

HOT enum walk_stop step_by_rules(struct walk *walk, const struct rule_set *set) {
  if (set->refusal) {
    walk->detail = refusal_text(set->refusal);
    return WALK_BAD_RULE;
  }
  const struct rule *saves = rule_pool_at(&walk->unwinder->pool, set->saves);
  if (saves[0].kind == RULE_UNDEFINED) return WALK_OUTERMOST;
  uint64_t cfa, pc, values[REGISTER_LIMIT + 1];
  enum walk_stop stop;
  if ((stop = evaluate(walk, set->cfa, NULL, &cfa)) || (stop = evaluate(walk, saves[0], &cfa, &pc)))
    return stop;

  /* Every rule reads the callee's registers, so none is written until all have run. */
  struct registers *registers = &walk->frame.registers;
  unsigned sp_number = walk->arch->sp, count = set->save_count;
  uint32_t known = registers->known & walk->arch->callee_saved;
  uint64_t sp = cfa;
  for (unsigned i = 1; i < count; i++) {
    uint32_t bit = UINT32_C(1) << saves[i].target;
    values[i] = 0;
    stop = evaluate(walk, saves[i], &cfa, &values[i]);
    known = stop ? known & ~bit : known | bit;
    if (saves[i].target != sp_number || saves[i].kind == RULE_UNDEFINED) continue;
    if (stop) return stop;
    sp = values[i];
  }
  enum unwind_method method = !set->flags                 ? METHOD_CFI
                              : set->flags & RULES_SIGNAL ? METHOD_SIGNAL
                              : set->flags & RULES_EXIDX  ? METHOD_EXIDX
                                                          : METHOD_ANALYSIS;
  if ((stop = arrive(walk, pc, sp, method))) return stop;
  for (unsigned i = 1; i < count; i++) registers->value[saves[i].target] = values[i];
  registers->known = known;
  register_set(registers, sp_number, sp);
  return WALK_GOING;
}

static enum walk_stop step_to(struct walk *walk, struct unwind_frame *caller) {
  struct registers *registers = &caller->registers;
  enum walk_stop stop =
      arrive(walk, registers->pc, registers->value[walk->arch->sp], caller->method);
  if (stop) return stop;
  registers->pc = walk->frame.registers.pc;
  walk->frame = *caller;
  return WALK_GOING;
}

static enum walk_stop step_without_rules(struct walk *walk) {
  uint8_t byte; /* A look-up that was cancelled finds no rules either. */
  if (memory_read(walk->memory, walk->frame.registers.pc, &byte, 1) == READ_CANCELLED)
    return WALK_CANCELLED;
  if (walk->tables_only) return WALK_NO_RULE;
  struct unwind_frame caller;
  bool found = walk_fall_back(walk, &caller) && caller.registers.pc &&
               register_known(&caller.registers, walk->arch->sp);
  if (walk->review && !walk->stop) found = walk->review(walk->review_context, walk, &caller, found);
  return found ? step_to(walk, &caller) : WALK_NO_RULE;
}

/* Rules written by hand can be wrong, as in glibc's __memcpy_ssse3 for x86. If they lead to no
 * code, the frame's own code is believed instead. */
static __attribute__((noinline)) enum walk_stop step_with_doubt(struct walk *walk,
                                                                const struct rule_set *set) {
  struct walk before = *walk;
  enum walk_stop stop = step_by_rules(walk, set);
  uint64_t pc = walk->frame.registers.pc; /* A trampoline may start a map, and a call end one. */
  if (stop || walk->frame.method != METHOD_CFI || walk_is_code(walk, pc) ||
      walk_is_code(walk, pc - 1))
    return stop;
  struct unwind_frame caller = {.method = METHOD_ANALYSIS};
  before.no_guesses = true;
  if (!before.fallbacks.analyse(before.fallbacks.context, &before, &caller) ||
      step_to(&before, &caller))
    return before.stop;
  walk->unwinder->frames[METHOD_CFI]--;
  *walk = before;
  return WALK_GOING;
}

void walk_trace(struct walk *walk, const char *format, ...) {
  if (!walk->trace) return;
  char line[RULES_TEXT_SIZE + 64];
  int length =
      snprintf(line, sizeof line, "#%zu 0x%" PRIx64 ": ", walk->depth, walk->frame.registers.pc);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line + length, sizeof line - length, format, arguments);
  va_end(arguments);
  walk->trace(walk->trace_context, line);
}

static __attribute__((noinline)) void trace(struct walk *walk, rule_id id) {
  char rules[RULES_TEXT_SIZE];
  rules_describe(&walk->unwinder->pool, walk->arch, id, rules);
  walk_trace(walk, "%s", rules);
}

bool walk_step(struct walk *walk) {
  if (walk->stop) return false;
  struct unwinder *unwinder = walk->unwinder;
  rule_id id =
      unwinder_rules(unwinder, walk->memory, walk->frame.registers.pc, walk->frame.interrupted)->id;
  if (walk->trace) trace(walk, id);
  const struct rule_set *set = rule_pool_at(&unwinder->pool, id);
  enum walk_stop stop = !id                                             ? step_without_rules(walk)
                        : walk->fallbacks.analyse && !walk->tables_only ? step_with_doubt(walk, set)
                                                                        : step_by_rules(walk, set);
  if (!stop) return true;
  if (!walk->stop) walk->stop = stop;
  return false;
}

/* Runs ahead of the walk through ordinary frames, tracking only pc, sp and the frame pointer, and
 * stores them from `count` on. Returns the new count; sets `stop` only at the outermost frame. */
HOT size_t run_ahead(struct walk *walk, uint64_t *pcs, uint64_t *sps, size_t count, size_t limit,
                     bool direct) {
  const struct registers *registers = &walk->frame.registers;
  const struct arch *arch = walk->arch;
  struct unwinder *unwinder = walk->unwinder;
  if (!register_known(registers, arch->sp) || !register_known(registers, arch->fp)) return count;
  uint64_t pc = registers->pc, sp = registers->value[arch->sp], fp = registers->value[arch->fp];
  const uint64_t pc_mask = ~walk->signature_mask, mask = direct ? UINT64_MAX : arch_word_mask(arch);
  const uint64_t start = walk->stack_start, last = walk->stack_end - start - 8;
  const uint8_t *bytes = walk->stack_bytes;
  for (bool interrupted = walk->frame.interrupted;; interrupted = false) {
    const struct cached_rules *rules = unwinder_rules(unwinder, walk->memory, pc, interrupted);
    if (rules->shape == SHAPE_OUTERMOST) walk->stop = WALK_OUTERMOST;
    if (count == limit || (rules->shape != SHAPE_FROM_SP && rules->shape != SHAPE_FROM_FP)) break;
    uint64_t base = rules->shape == SHAPE_FROM_SP ? sp : fp;
    uint64_t cfa = (base + (uint64_t)rules->cfa_offset) & mask;
    uint64_t ra_at = (base + (uint64_t)rules->ra_offset) & mask;
    uint64_t fp_at = (base + (uint64_t)rules->fp_offset) & mask;
    if (direct) {
      if (ra_at - start > last || (rules->saves_fp && fp_at - start > last)) break;
      memcpy(&pc, bytes + (ra_at - start), 8);
      if (rules->saves_fp) memcpy(&fp, bytes + (fp_at - start), 8);
    } else if (!read_word(walk, ra_at, &pc) || (rules->saves_fp && !read_word(walk, fp_at, &fp))) {
      break;
    }
    pc &= pc_mask;
    if (cfa <= sp || !pc) break;
    sp = cfa;
    if (sps) sps[count] = sp;
    pcs[count++] = pc;
  }
  return count;
}

size_t walk_pcs(struct walk *walk, uint64_t *pcs, uint64_t *sps, size_t limit) {
  const struct registers *registers = &walk->frame.registers;
  bool direct = walk->stack_bytes && is_native(walk->arch) && walk->stack_end >= 8 &&
                walk->stack_end - 8 >= walk->stack_start;
  if (limit > WALK_MAX_FRAMES) limit = WALK_MAX_FRAMES;
  for (size_t count = 0; count < limit;) {
    if (sps) sps[count] = registers->value[walk->arch->sp];
    pcs[count++] = registers->pc;
    size_t ahead = walk->trace ? count
                   : direct    ? run_ahead(walk, pcs, sps, count, limit, true)
                               : run_ahead(walk, pcs, sps, count, limit, false);
    if (walk->stop) {
      walk->unwinder->frames[METHOD_CFI] += ahead - count;
      return ahead;
    }
    /* The next frame may need any register: catch up with it in full. */
    while (count < ahead && walk_step(walk)) count++;
    if (!walk_step(walk)) return count;
  }
  walk->stop = WALK_LIMIT;
  return limit;
}

const char *unwind_method_name(enum unwind_method method) {
  static const char *const NAMES[METHOD_COUNT] = {"context",  "cfi",           "exidx",   "signal",
                                                  "analysis", "frame-pointer", "history", "scan"};
  return NAMES[method];
}

const char *walk_stop_name(enum walk_stop stop) {
  static const char *const NAMES[] = {
      [WALK_GOING] = "going",
      [WALK_OUTERMOST] = "outermost",
      [WALK_NO_RULE] = "no unwind data",
      [WALK_BAD_RULE] = "bad unwind data",
      [WALK_UNKNOWN] = "unknown register",
      [WALK_UNREADABLE] = "unreadable stack",
      [WALK_BACKWARDS] = "stack not rising",
      [WALK_LIMIT] = "frame limit",
      [WALK_CANCELLED] = "interrupted",
  };
  return NAMES[stop];
}
