/* One forward run between two moments, noting the stores to a range. A stop costs hundreds of times
 * less going forward than going back. */
#ifndef JITSRC_HISTORY_PASS_H
#define JITSRC_HISTORY_PASS_H

#include "history/views.h"

struct pass {
  struct history *history;
  struct range range;
  struct views views;
  struct span span;   /* Its `from` and `to` bound the pass. */
  uint8_t *shadow;    /* The range, with a margin each side, as the noted stores have left it. */
  bool ends_at_store; /* `to` is a store that the traps will see, and needs no trap of its own. */
  bool ended;

  /* Private. */
  struct trap end_trap;
  bool end_armed;
  uint32_t run, step;
  uint64_t last_pc;
};

/* A store that has been, or is about to be, made. */
struct store {
  struct insn insn;
  struct stop before;
  struct range written;
};

/* Fill in the first four fields and `ends_at_store`. Goes to `from`, and takes one debug register
 * unless `ends_at_store`. Call pass_deinit whatever this gives. */
enum status pass_begin(struct pass *pass);
void pass_deinit(struct pass *pass);

/* Runs to the next trap, or sets `ended`. */
enum status pass_resume(struct pass *pass);
enum status pass_step(struct pass *pass);

/* Gives a moment seen in this pass its place in the order. */
void pass_stamp(struct pass *pass, struct moment *moment);

/* After a watchpoint's stop: whether the access was a store to the range, and which. */
enum status pass_identify(struct pass *pass, struct store *store, bool *stored);

/* Makes the write. Finish it once the store has been made: then the span has it, unless the pass
 * has ended. */
enum status pass_open_write(struct pass *pass, const struct store *store, struct write **write);
enum status pass_close_write(struct pass *pass, struct write *write);

/* Hands the span to the history. */
enum status pass_remember(struct pass *pass);

/* Remembers every store to a small range from one store to a later one, if the debug registers
 * reach. `to` is a store to the range. */
enum status history_sweep(struct history *history, struct range range, const struct moment *from,
                          const struct moment *to);

#endif
