/* A range whose stores a forward run is noting, and the bytes that those stores account for. */
#ifndef JITSRC_HISTORY_PLOT_H
#define JITSRC_HISTORY_PLOT_H

#include "history/views.h"

struct plot {
  struct range range;
  struct views views;
  struct span span;
  uint8_t *shadow; /* The cells as the noted stores have left them. Owned. */

  /* For a survey. */
  uint8_t *asked;   /* For each cell, the size of the instruction that starts there, or 0. Owned. */
  size_t confirmed; /* How many of the writes memory has borne out. */
  size_t matched;   /* How many an inspection has passed. */
};

/* Fill in the first two fields. Starts the shadow as memory is now, with no store noted. */
enum status plot_begin(struct history *history, struct plot *plot);
void plot_deinit(struct plot *plot);

/* The cells as they are now. False if they are not mapped. */
bool plot_read(struct history *history, const struct plot *plot, uint8_t *bytes);

/* Whether an address is that of one of its cells, in any view. */
bool plot_holds(const struct plot *plot, uint64_t address);

/* The part of the plot that lies in `size` cells from `offset`, counted from its first cell. */
struct bounds plot_overlap(const struct plot *plot, uint64_t offset, uint64_t size);

/* Takes over a write whose store has just been made, and fills in what that stored. */
enum status plot_add(struct history *history, struct plot *plot, struct write *write);
/* The target has gone back to when only `count` had been made. */
void plot_rewind(struct history *history, struct plot *plot, size_t count);

/* Says that a store to a part of the plot may have been missed. */
enum status plot_doubt(struct plot *plot, struct bounds part);
static inline bool plot_doubts(const struct plot *plot, uint64_t at) {
  return plot->span.unsure && plot->span.unsure[at];
}

#endif
