/* One forward run between two moments, noting the stores to some plots. A stop costs hundreds of
 * times less going forward than going back. */
#ifndef JITSRC_HISTORY_PASS_H
#define JITSRC_HISTORY_PASS_H

#include "history/plot.h"

struct pass {
  struct history *history;
  struct plot *plots; /* Borrowed. */
  size_t plot_count;
  struct moment from, to;
  bool end_is_trapped; /* The caller's traps stop at `to`, which then needs none of its own. */
  bool distant;        /* The end is a long way off, and has no trap for now. */
  bool starts_event;   /* Nothing runs in the event of `from` before it. */
  bool ended;
  bool repeating; /* A watchpoint has stopped it in the middle of a repeated instruction. */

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
  uint64_t address, size;
};

/* Fill in the fields above `ended`. Goes to `from`, and takes one debug register unless
 * `end_is_trapped`. Call pass_finish whatever this gives. */
enum status pass_begin(struct pass *pass);
/* Goes back to a moment of this pass, and removes the caller's traps. */
enum status pass_rewind(struct pass *pass, const struct moment *moment);
void pass_finish(struct pass *pass);

/* Lifts the pass's own trap at the end while that is `distant`, and stops every so often. */
enum status pass_set_distant(struct pass *pass, bool distant);
/* Says that a trap of the caller's now stops at `to`. */
void pass_trap_end(struct pass *pass);

/* Run to the next trap, and over the instruction that is next. Either may set `ended`. */
enum status pass_resume(struct pass *pass);
enum status pass_step(struct pass *pass, const struct insn *insn);

/* Gives a moment seen in this pass its place in the order. */
void pass_stamp(struct pass *pass, struct moment *moment);

/* Works out the address and size of a store from its `insn` and `before`. Gives the first plot
 * that it reaches, or NULL. */
struct plot *pass_aim(struct pass *pass, struct store *store);
/* If the store reaches the plot: all that it writes. */
bool pass_reaches(const struct pass *pass, const struct plot *plot, const struct store *store,
                  struct range *written);

/* The store that a watchpoint has just stopped after, and its plot; NULL after any other stop. */
enum status pass_identify(struct pass *pass, struct store *store, struct plot **plot);
/* Adds such a store to its plot. It is then the last write there. */
enum status pass_note(struct pass *pass, struct plot *plot, const struct store *store);

/* Hands the plots' spans to the history. */
enum status pass_remember(struct pass *pass);

#endif
