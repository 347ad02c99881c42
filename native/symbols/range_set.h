/* Ranges of addresses that do not overlap, each with a value. It is a sorted array, cut into
 * blocks so that an insertion moves little. */
#ifndef JITSRC_SYMBOLS_RANGE_SET_H
#define JITSRC_SYMBOLS_RANGE_SET_H

#include <stdint.h>

#include "vector.h"

enum { RANGE_BLOCK_SIZE = 128 };

struct range {
  uint64_t start, end;
  void *value;
};

struct range_block {
  uint64_t end; /* Of its last range. No block is empty. */
  size_t count;
  struct range *ranges;
};

/* A zeroed one is empty. */
struct range_set {
  VECTOR(struct range_block) blocks;
};

void range_set_deinit(struct range_set *set);
/* The value of the lowest range that overlaps [start, end), or NULL. */
void *range_set_find(const struct range_set *set, uint64_t start, uint64_t end);
/* It must be neither empty nor overlap another. False if memory runs out. */
bool range_set_insert(struct range_set *set, struct range range);
/* The range that starts there must be in the set. */
void range_set_remove(struct range_set *set, uint64_t start);

#endif
