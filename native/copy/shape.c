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
  bool source_steps = false, dest_steps = false;
  for (const struct insn *insn = store - first > NEARBY ? store - NEARBY : first;
       insn < end && insn - store <= NEARBY; insn++) {
    if (alike && is_sibling(function, insn, load, store)) return true;
    source_steps |= llabs(stride(insn, load->load.base)) == size;
    dest_steps |= llabs(stride(insn, store->store.base)) == size;
  }
  return source_steps && dest_steps && load->load.base != store->store.base &&
         function_loops_at(function, store);
}
