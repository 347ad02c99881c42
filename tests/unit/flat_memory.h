/* A target whose memory is one block. */
#ifndef JITSRC_TESTS_FLAT_MEMORY_H
#define JITSRC_TESTS_FLAT_MEMORY_H

#include <string.h>

#include "memory.h"

struct flat_memory {
  uint64_t address;
  const uint8_t *bytes;
  size_t size;
};

static inline enum read_status read_flat(void *context, uint64_t address, void *buffer,
                                         size_t size) {
  const struct flat_memory *flat = context;
  uint64_t offset = address - flat->address;
  if (offset > flat->size || size > flat->size - offset) return READ_UNREADABLE;
  memcpy(buffer, flat->bytes + offset, size);
  return READ_OK;
}

#endif
