#include "copy/shape.h"

/* How many instructions away the other parts of one copy can be. */
enum { NEARBY = 24, FEED = 6 };

static bool same_index(const struct operand *a, const struct operand *b) {
  return a->index == b->index && (a->index == REGISTER_NONE || a->scale == b->scale);
}

/* The load, just before, whose value a store passes on unchanged. */
static const struct insn *feeder(const struct function *function, const struct insn *store) {
  const struct lane *out = insn_lane(store, PLACE_MEMORY, 0);
  if (!out || out->kind != LANE_MOVE) return NULL;
  for (const struct insn *insn = store; insn > function->insns.items && store - insn < FEED;) {
    if (!((--insn)->written & place_bit(out->from))) continue;
    const struct lane *in = insn_lane(insn, out->from, out->from_byte);
    return in && in->kind == LANE_MOVE && in->from == PLACE_MEMORY ? insn : NULL;
  }
  return NULL;
}

/* A second move between the same two pointers, by the same offset, for a run of any length. */
static bool is_sibling(const struct function *function, const struct insn *other,
                       const struct insn *load, const struct insn *store) {
  const struct insn *fed = other != store && other->store.size ? feeder(function, other) : NULL;
  return fed && other->store.base == store->store.base && fed->load.base == load->load.base &&
         other->store.index != REGISTER_NONE && same_index(&other->store, &fed->load) &&
         other->store.displacement - fed->load.displacement ==
             store->store.displacement - load->load.displacement;
}

static int64_t stride(const struct insn *insn, unsigned reg) {
  for (unsigned i = 0; i < insn->adjustment_count; i++)
    if (insn->adjustments[i].reg == reg && insn->adjustments[i].by == REGISTER_NONE)
      return insn->adjustments[i].amount;
  return 0;
}

/* By how much an instruction near a store moves the address of `operand` on, or 0. A register that
 * is set from another takes that one's step. */
static int64_t step_of(const struct insn *from, const struct insn *to,
                       const struct operand *operand) {
  const uint8_t parts[] = {operand->base, operand->index};
  for (unsigned i = 0; i < COUNT_OF(parts); i++) {
    uint8_t reg = parts[i], twin = reg;
    for (const struct insn *insn = from; reg != REGISTER_NONE && insn < to; insn++) {
      const struct lane *lane = insn_lane(insn, reg, 0);
      if (lane && lane->kind == LANE_MOVE && lane->from < REGISTER_LIMIT) twin = lane->from;
    }
    for (const struct insn *insn = from; reg != REGISTER_NONE && insn < to; insn++) {
      int64_t step = stride(insn, reg) ?: stride(insn, twin);
      if (step) return i ? step * operand->scale : step;
    }
  }
  return 0;
}

bool shape_moves_runs(struct code *code, const struct insn *load, const struct insn *store,
                      unsigned size) {
  if (size > code->arch->word_size || (store->string && store->load.size)) return true;
  const struct function *function = code_function(code, store->address);
  if (!function || !function_insn(function, load->address)) return false;
  store = function_insn(function, store->address);
  load = function_insn(function, load->address);
  if (load->load.base == REGISTER_NONE || labs(store - load) > NEARBY) return false;
  bool alike = same_index(&load->load, &store->store);
  if (alike && store->store.index != REGISTER_NONE) return true;

  const struct insn *first = function->insns.items, *end = first + function->insns.count;
  for (const struct insn *insn = store - first > NEARBY ? store - NEARBY : first;
       alike && insn < end && insn - store <= NEARBY; insn++) {
    if (is_sibling(function, insn, load, store)) return true;
    /* An inlined memcpy has a block for each class of size, and most are laid out far away. */
    bool chooses = insn->flow == FLOW_BRANCH && labs(insn - store) <= FEED;
    const struct insn *block = chooses ? function_insn(function, insn->target) : NULL;
    for (const struct insn *far = block; far && far < end && far - block < FEED; far++)
      if (is_sibling(function, far, load, store)) return true;
  }

  const struct insn *head, *tail = function_loop(function, store, &head);
  if (!tail || load < head || load > tail) return false;
  int64_t step = step_of(head, tail, &load->load);
  return llabs(step) == size && step == step_of(head, tail, &store->store) &&
         (load->load.base != store->store.base || !alike);
}
