/* One write to memory, as a search saw it. */
#ifndef JITSRC_HISTORY_WRITE_H
#define JITSRC_HISTORY_WRITE_H

#include "history/moment.h"
#include "history/stacks.h"
#include "trace/index.h"

/* The bytes kept on each side: enough for any instruction that the write touches. */
enum { MARGIN = 16 };

enum write_kind {
  WRITE_STORE,
  WRITE_OPAQUE, /* By an instruction that we cannot decode. It may cover more than is said. */
  WRITE_KERNEL,
  WRITE_REMAP,
};

/* What has been worked out about where some of a write's bytes came from (copy/origin.h). */
struct write_note {
  struct write_note *next;
};

struct write {
  struct moment at;
  uint64_t address; /* In the view that was written through. */
  uint64_t offset;  /* Of that address's cell. */
  uint32_t size;
  uint8_t kind;
  bool patterns_asked;
  bool masked; /* It may have stored only bytes that a search was not about. */
  struct stack *stack;
  struct write_note *notes; /* Each is one allocation, freed with the write. */
  /* size + 2 * MARGIN bytes as they were before, then `size` as they were after. For the kernel's
   * writes, a struct kernel_detail comes first. */
  _Alignas(uint64_t) uint8_t data[];
};

struct kernel_detail {
  const char *syscall; /* Static or the index's, or NULL. */
  uint64_t source;     /* WRITE_REMAP: the old address of the first byte. */
  uint64_t event;      /* The one that it ended as. */
  bool maps;           /* It gave new memory, and wrote nothing. */
};

/* With its bytes all zero. NULL if out of memory. */
struct write *write_create(enum write_kind kind, uint64_t address, uint64_t offset, uint32_t size);
void write_destroy(struct write *write);

static inline struct kernel_detail *write_detail(const struct write *write) {
  return write->kind >= WRITE_KERNEL ? (struct kernel_detail *)write->data : NULL;
}

static inline uint8_t *write_before(const struct write *write) {
  return (uint8_t *)write->data + (write_detail(write) ? sizeof(struct kernel_detail) : 0);
}

static inline uint8_t *write_after(const struct write *write) {
  return write_before(write) + write->size + 2 * MARGIN;
}

static inline bool write_overlaps(const struct write *write, uint64_t offset, uint64_t size) {
  return write->offset < offset + size && offset < write->offset + write->size;
}

/* The cells from `offset` on, just before or after the write. Those beyond its margins are zero. */
void write_bytes(const struct write *write, bool after, uint64_t offset, uint8_t *bytes,
                 size_t size);

/* Reads what it can, and leaves zero what it cannot. */
void read_loosely(const struct memory *memory, uint64_t address, uint8_t *bytes, size_t size);

#endif
