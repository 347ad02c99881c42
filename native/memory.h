/* The one way that the core reads a target: live, replayed or saved. */
#ifndef JITSRC_MEMORY_H
#define JITSRC_MEMORY_H

#include <stddef.h>
#include <stdint.h>

enum { SMALLEST_PAGE = 4096 };

enum read_status { READ_OK, READ_UNREADABLE, READ_CANCELLED };

/* A read is all or nothing. `context` belongs to whoever made the struct. */
struct memory {
  enum read_status (*read)(void *context, uint64_t address, void *buffer, size_t size);
  void *context;
};

static inline enum read_status memory_read(const struct memory *memory, uint64_t address,
                                           void *buffer, size_t size) {
  return memory->read(memory->context, address, buffer, size);
}

#endif
