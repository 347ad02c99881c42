/* Passes reads on, and remembers a cancelled one: what was learnt meanwhile must not be kept. */
#ifndef JITSRC_UNWIND_WATCHED_MEMORY_H
#define JITSRC_UNWIND_WATCHED_MEMORY_H

#include <stdbool.h>

#include "memory.h"

struct watched_memory {
  const struct memory *memory;
  bool cancelled;
};

static inline enum read_status read_watched(void *context, uint64_t address, void *buffer,
                                            size_t size) {
  struct watched_memory *watched = context;
  enum read_status status = memory_read(watched->memory, address, buffer, size);
  watched->cancelled |= status == READ_CANCELLED;
  return status;
}

static inline struct memory watch_memory(struct watched_memory *watched,
                                         const struct memory *memory) {
  *watched = (struct watched_memory){memory, false};
  return (struct memory){read_watched, watched};
}

#endif
