/* Turns many small reads of a slow target into a few large ones. It must not outlive a stop. */
#ifndef JITSRC_UNWIND_BLOCK_CACHE_H
#define JITSRC_UNWIND_BLOCK_CACHE_H

#include <stdbool.h>

#include "memory.h"

enum { CACHE_BLOCK_SIZE = 1024, CACHE_BLOCKS = 16 };

struct block_cache {
  struct memory source;
  uint64_t address[CACHE_BLOCKS];
  bool whole[CACHE_BLOCKS]; /* If not, reads in that block go to the source. */
  uint8_t bytes[CACHE_BLOCKS][CACHE_BLOCK_SIZE];
};

/* Empties `cache`, and returns the memory that reads through it. */
struct memory block_cache_init(struct block_cache *cache, struct memory source);

#endif
