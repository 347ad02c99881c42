/* The inside of an unwinder, and finding a frame's rules through its cache. For native/unwind. */
#ifndef JITSRC_UNWIND_LOOKUP_H
#define JITSRC_UNWIND_LOOKUP_H

#include "unwind/jit_code.h"
#include "unwind/walk.h"

/* A first backtrace is mostly page faults, so the cache starts within one page. */
enum { RULE_CACHE_BITS = 10, FIRST_CACHE_SLOTS = 64 };

/* What walk_pcs can do with a set, knowing only sp and the frame pointer. */
enum shape { SHAPE_OTHER, SHAPE_FROM_SP, SHAPE_FROM_FP, SHAPE_OUTERMOST };

struct cached_rules {
  uint64_t pc;
  rule_id id; /* RULE_ID_NONE in an empty slot. */
  bool interrupted;
  uint8_t shape;
  bool saves_fp;
  int32_t cfa_offset, ra_offset, fp_offset; /* All three from the shape's register. */
};

struct unwinder {
  const struct arch *arch;
  struct address_space space;
  struct jit_code jit;
  struct rule_pool pool;
  uint64_t frames[METHOD_COUNT];
  bool has_cached, has_cached_jit;
  size_t cache_mask, fills; /* Slots above the mask are not initialised. */
  struct cached_rules cache[1 << RULE_CACHE_BITS];
};

/* Fills a slot of the cache, or empties it if nothing covers the pc. */
void unwinder_find_rules(struct unwinder *unwinder, const struct memory *memory, uint64_t pc,
                         bool interrupted, struct cached_rules *slot);

static inline const struct cached_rules *unwinder_rules(struct unwinder *unwinder,
                                                        const struct memory *memory, uint64_t pc,
                                                        bool interrupted) {
  struct cached_rules *slot = &unwinder->cache[(pc ^ pc >> RULE_CACHE_BITS) & unwinder->cache_mask];
  if (__builtin_expect(slot->pc != pc || slot->interrupted != interrupted || !slot->id, 0))
    unwinder_find_rules(unwinder, memory, pc, interrupted, slot);
  return slot;
}

bool walk_is_code(const struct walk *walk, uint64_t address);

/* Steps a frame that no rules cover. */
bool walk_fall_back(struct walk *walk, struct unwind_frame *caller);

#endif
