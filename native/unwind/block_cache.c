#include "unwind/block_cache.h"

#include <string.h>

static enum read_status read_cached(void *context, uint64_t address, void *buffer, size_t size) {
  struct block_cache *cache = context;
  size_t offset = address % CACHE_BLOCK_SIZE, slot = address / CACHE_BLOCK_SIZE % CACHE_BLOCKS;
  if (size > CACHE_BLOCK_SIZE - offset) return memory_read(&cache->source, address, buffer, size);
  if (cache->address[slot] != address - offset) {
    enum read_status status =
        memory_read(&cache->source, address - offset, cache->bytes[slot], CACHE_BLOCK_SIZE);
    cache->address[slot] = status == READ_CANCELLED ? UINT64_MAX : address - offset;
    cache->whole[slot] = status == READ_OK;
    if (status == READ_CANCELLED) return status;
  }
  if (!cache->whole[slot]) return memory_read(&cache->source, address, buffer, size);
  memcpy(buffer, cache->bytes[slot] + offset, size);
  return READ_OK;
}

struct memory block_cache_init(struct block_cache *cache, struct memory source) {
  cache->source = source;
  memset(cache->address, 0xff, sizeof cache->address);
  return (struct memory){read_cached, cache};
}
