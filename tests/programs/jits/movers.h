/* The ways in which engines move a run of bytes. */
#ifndef MOVERS_H
#define MOVERS_H

#include "ledger.h"

/* Which overlaps a mover gets right: with the destination below the source, or above it. */
enum { APART = 0, DOWN = 1, UP = 2 };

/* Softticks single-steps a loop that calls nothing, so only routines are given more than this. */
enum { LOOP_LIMIT = 400 };

typedef struct {
  const char *name;
  void (*move)(u8 *to, const u8 *from, size_t size);
  int overlaps;
  int routine; /* It is a copy at any size, even of one byte. */
} Mover;
extern const Mover movers[];
extern const size_t mover_count;

#endif
