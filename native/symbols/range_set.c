#include "symbols/range_set.h"

void range_set_deinit(struct range_set *set) {
  for (size_t i = 0; i < set->blocks.count; i++) free(set->blocks.items[i].ranges);
  vector_deinit(&set->blocks);
}

/* The first block that ends after `address`, or else the number of blocks. */
static size_t block_after(const struct range_set *set, uint64_t address) {
  size_t index = set->blocks.count;
  /* Most code is put above all the rest. */
  if (index && address < set->blocks.items[index - 1].end)
    vector_partition(index, &set->blocks, block, block->end <= address);
  return index;
}

static size_t range_after(const struct range_block *block, uint64_t address) {
  size_t index = block->count;
  if (address < block->end)
    PARTITION_POINT(index, block->count, block->ranges[index].end <= address);
  return index;
}

void *range_set_find(const struct range_set *set, uint64_t start, uint64_t end) {
  size_t index = block_after(set, start);
  if (start >= end || index == set->blocks.count) return NULL;
  const struct range_block *block = &set->blocks.items[index];
  const struct range *range = &block->ranges[range_after(block, start)];
  return range->start < end ? range->value : NULL;
}

static void set_count(struct range_block *block, size_t count) {
  block->count = count;
  block->end = block->ranges[count - 1].end;
}

/* It is empty, so the caller must fill it. */
static struct range_block *add_block(struct range_set *set, size_t index) {
  struct range *ranges = malloc(RANGE_BLOCK_SIZE * sizeof *ranges);
  if (!ranges || !vector_reserve(&set->blocks, set->blocks.count + 1)) {
    free(ranges);
    return NULL;
  }
  struct range_block *block = &set->blocks.items[index];
  memmove(block + 1, block, (set->blocks.count++ - index) * sizeof *block);
  *block = (struct range_block){.ranges = ranges};
  return block;
}

bool range_set_insert(struct range_set *set, struct range range) {
  size_t index = block_after(set, range.start);
  if (index == set->blocks.count) {
    if (index && set->blocks.items[index - 1].count < RANGE_BLOCK_SIZE)
      index--;
    else if (!add_block(set, index))
      return false;
  }
  struct range_block *block = &set->blocks.items[index];
  if (block->count == RANGE_BLOCK_SIZE) {
    enum { HALF = RANGE_BLOCK_SIZE / 2 };
    struct range_block *upper = add_block(set, index + 1);
    if (!upper) return false;
    block = upper - 1;
    memcpy(upper->ranges, block->ranges + HALF, HALF * sizeof range);
    set_count(upper, HALF);
    set_count(block, HALF);
    if (range.start >= block->end) block = upper;
  }
  size_t at = range_after(block, range.start);
  memmove(block->ranges + at + 1, block->ranges + at, (block->count - at) * sizeof range);
  block->ranges[at] = range;
  set_count(block, block->count + 1);
  return true;
}

void range_set_remove(struct range_set *set, uint64_t start) {
  size_t index = block_after(set, start);
  struct range_block *block = &set->blocks.items[index];
  if (block->count == 1) {
    free(block->ranges);
    memmove(block, block + 1, (--set->blocks.count - index) * sizeof *block);
    return;
  }
  size_t at = range_after(block, start);
  struct range *range = block->ranges + at;
  memmove(range, range + 1, (block->count - at - 1) * sizeof *range);
  set_count(block, block->count - 1);
}
