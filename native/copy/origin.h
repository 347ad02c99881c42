/* Where the bytes of a write came from: by a pattern if one holds, else by the machine code. */
#ifndef JITSRC_COPY_ORIGIN_H
#define JITSRC_COPY_ORIGIN_H

#include "copy/slice.h"
#include "history/history.h"

enum origin_kind {
  ORIGIN_COMPUTED,
  ORIGIN_LOADED,
  ORIGIN_UNKNOWN,
  ORIGIN_COPY_PATTERN,
  ORIGIN_PATCH_PATTERN,
  ORIGIN_REFUTED_PATTERN, /* Its source does not hold the bytes. */
};

/* It lasts as long as its write. */
struct origin {
  struct write_note note;
  uint64_t offset; /* The cells that it is about. */
  uint32_t size;
  uint8_t kind;
  uint8_t follow;
  bool altered;    /* It went through arithmetic, and yet came out as it was loaded. */
  bool moves_runs; /* The code alone shows that it moves neighbouring bytes too. */
  bool from_stack;
  uint64_t load_start, load_end; /* The cells that the whole load would have filled. */
  uint64_t source;               /* The address that the first of the cells came from. */
  struct moment moment;          /* From which to look for what wrote that. */
  const char *pattern;           /* FILE:LINE */
  uint8_t window[];              /* What the source held, with a margin each side. */
};

/* The byte at the source for the cell at `offset`, or -1 if that is outside the window. */
static inline int origin_byte(const struct origin *origin, uint64_t offset) {
  uint64_t at = offset - origin->offset + MARGIN;
  return at < origin->size + 2 * MARGIN ? origin->window[at] : -1;
}

/* Which changes to look through (as slice_request.follow), for a write that covers the first byte
 * of an instruction of `size` bytes. */
unsigned origin_follow(struct history *history, const struct write *write, uint64_t offset,
                       unsigned size);

/* Goes to the write if it must. */
enum status origin_of(struct history *history, struct write *write, uint64_t offset,
                      unsigned follow, const struct origin **origin);

/* For a byte that `origin` says was loaded from a variable: where the store that set the variable
 * had loaded it from. NULL if it had not. */
enum status origin_behind(struct history *history, struct write *write, const struct origin *origin,
                          const struct origin **behind);

/* For a forward pass, which cannot go back: the first while it stands before the store, the second
 * after. What they cannot settle is left to origin_of. */
enum status origin_ask_patterns(struct history *history, struct write *write);
enum status origin_try(struct history *history, struct write *write, const struct stop *before,
                       const struct insn *insn, const struct rewinder *rewinder, uint64_t offset,
                       unsigned follow);

/* Follows a byte of a write that the target can be taken to, with the recording's help. */
enum status origin_slice(struct history *history, const struct write *write, uint64_t offset,
                         bool locate, struct slice *slice);

/* Whether a write left an instruction's size and operation as they were. */
bool write_keeps_operation(struct history *history, const struct write *write, uint64_t offset,
                           unsigned size);

#endif
