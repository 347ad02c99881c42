/* Follows an instruction, or one byte, back through every copy to its emitter. */
#ifndef JITSRC_MEMTRACE_H
#define JITSRC_MEMTRACE_H

#include "copy/origin.h"

enum { MAX_HOPS = 10000 };

enum hop_kind { HOP_COPY, HOP_PATCH, HOP_EMIT, HOP_SYSCALL, HOP_VALUE };

/* Its pointers last until history_forget. */
struct hop {
  uint8_t kind;
  uint8_t first, last; /* Of a patch: the offsets of the bytes that it changed. */
  uint64_t address;    /* Of the instruction, in the view that was written through. */
  uint64_t source;     /* 0 if there is none. */
  struct write *write;
  const struct origin *origin; /* NULL if it was not needed. */
  const char *syscall;
};

enum outcome {
  OUTCOME_NONE, /* Not yet. */
  OUTCOME_EMITTED,
  OUTCOME_KERNEL,
  OUTCOME_FILE,
  OUTCOME_UNWRITTEN,
  OUTCOME_LOST,
  OUTCOME_INTERRUPTED,
};

/* A search. A stage is the time that the bytes spent at one address. */
struct trail {
  struct range range;   /* Where the bytes are in this stage, */
  struct moment before; /* which ends here. */
  uint8_t size;
  bool byte_only; /* It is not an instruction, so nothing is a patch to it. */
  uint8_t outcome;
  /* The bytes and their surroundings as the stage ends. The first is at MARGIN. */
  uint8_t context[3 * MARGIN];
  VECTOR(struct hop) hops; /* Newest first. */
  char *reason;            /* Owned, or NULL. */
};

/* Asks about `size` bytes at `address` as of `now`, where the target is. Size 0 is one plain byte.
 */
void trail_init(struct trail *trail, struct history *history, uint64_t address, unsigned size,
                const struct moment *now);
void trail_deinit(struct trail *trail);

/* Goes through one stage: either the trail has its outcome, or it has moved to a copy's source. A
 * failure becomes the outcome, and is also returned. */
enum status trail_advance(struct history *history, struct trail *trail);

/* Goes through every stage. */
enum status memtrace(struct history *history, struct trail *trail);

/* For those who extend a trail. */
__attribute__((format(printf, 3, 4))) enum status
trail_end(struct trail *trail, enum outcome outcome, const char *format, ...);
/* Tells the host of the hops' stacks: after a failure, without moving the target. */
enum status trail_name_stacks(struct history *history, struct trail *trail, enum status status);
enum status trail_fail(struct history *history, struct trail *trail, enum status status);

/* The offset of the cell that held the trail's first byte when the hop's write was made. */
static inline uint64_t hop_offset(const struct hop *hop) {
  return hop->write->offset + (hop->address - hop->write->address);
}

#endif
