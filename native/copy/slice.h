/* Follows one stored byte back through registers and spill slots, to the load that fetched it or
 * the instruction that computed it.
 *
 * It reads the code backwards for as long as that leaves no doubt. Where it does, the recording is
 * asked which way was taken, and with which address. */
#ifndef JITSRC_COPY_SLICE_H
#define JITSRC_COPY_SLICE_H

#include "copy/flow.h"
#include "history/write.h"

/* A moment that has really been seen, with its registers. */
struct station {
  struct stop stop;
  struct moment moment;
};

/* A way to look back from a station. Each function clears `done` if it cannot. */
struct rewinder {
  /* To the last time before it that its thread stood at one of `pcs`. */
  enum status (*back_to)(void *context, struct station *, const uint64_t *pcs, size_t count,
                         bool *done);
  enum status (*back_one)(void *context, struct station *, bool *done);
  /* Reads memory as it was at the station. What cannot be read is zero. */
  enum status (*read)(void *context, const struct station *, uint64_t address, uint8_t *bytes,
                      size_t size);
  void *context;
};

struct slice_request {
  struct station station; /* Just before the store. */
  const struct insn *store;
  unsigned offset; /* Of the byte in the store. */
  uint64_t address;
  uint8_t value;
  unsigned follow; /* PROSPECT_MERGED and PROSPECT_ALTERED: go on through such changes. */
  bool locate;     /* Go to the instruction that computed it, too. */
};

struct slice {
  enum {
    SLICE_COMPUTED,
    SLICE_LOADED,
    SLICE_UNKNOWN, /* The rewinder could not go back, or the code cannot be followed. */
  } kind;
  /* SLICE_LOADED: a moment from which the last write to `address` is the one that was loaded.
   * With `locate`, SLICE_COMPUTED: just before the computing. */
  struct station station;
  uint64_t address;
  struct insn load;
  unsigned below, above; /* How many neighbours were moved with it. */
  bool altered;
  bool left_function;
  unsigned load_offset; /* Of the byte in what was loaded. */
};

enum status slice_follow(struct code *code, const struct rewinder *rewinder,
                         const struct slice_request *request, struct slice *slice);

#endif
