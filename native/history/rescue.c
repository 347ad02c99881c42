#include "history/rescue.h"

#include "vector.h"

/* A wrong word seldom leads further than this, and a right one nearly always does. */
enum { CHANCE_FRAMES = 4 };

size_t walk_pcs_rescued(struct walk *walk, uint64_t *pcs, uint64_t *sps, size_t limit) {
  static const int missed_pushes[] = {1, 2, 3, -1};
  const struct walk start = *walk;
  size_t count = walk_pcs(walk, pcs, sps, limit);
  if (walk->arch->id != ARCH_X86 || walk->stop == WALK_OUTERMOST || count > CHANCE_FRAMES)
    return count;
  for (size_t i = 0; i < COUNT_OF(missed_pushes); i++) {
    *walk = start;
    walk->frame.registers.value[walk->arch->sp] +=
        (int64_t)missed_pushes[i] * walk->arch->word_size;
    count = walk_pcs(walk, pcs, sps, limit);
    if (walk->stop == WALK_OUTERMOST && count > CHANCE_FRAMES) return count;
  }
  *walk = start;
  return walk_pcs(walk, pcs, sps, limit);
}
