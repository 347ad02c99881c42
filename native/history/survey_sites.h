/* A survey's breakpoints: on the instructions that are known to store into its plots, and on those
 * that the slicer has asked to look back at. With the second kind, a run that only goes forward can
 * still tell where a stored byte came from. */
#ifndef JITSRC_HISTORY_SURVEY_SITES_H
#define JITSRC_HISTORY_SURVEY_SITES_H

#include "copy/slice.h"
#include "history/pass.h"

struct site {
  struct insn insn;
  bool stores, probed;
  bool computes; /* It has stored a byte that was not loaded. */
  bool late;     /* It became known as a store after the pass had begun. */
  bool armed;
  bool resting;             /* It was hit too often for nothing. */
  uint32_t idle, tolerance; /* Hits in a row that were of no use, and how many are put up with. */
  uint32_t probed_since;    /* The step from which every visit has been seen. */
};

enum { WIDEST_LOAD = 64, SIGHTING_BYTES = WIDEST_LOAD + 2 * MARGIN };

/* A visit to a probed site. */
struct sighting {
  struct station station;
  uint64_t address; /* Of `bytes`, which are what it loads with a margin each side. */
  uint8_t loaded;   /* How many it loads. */
  uint8_t bytes[SIGHTING_BYTES];
};

struct sites {
  VECTOR(struct site) all; /* By address. */
  VECTOR(struct sighting) sightings;
  unsigned news; /* Counts the sites added or woken. */
};

void sites_deinit(struct sites *sites);
/* The pointer lasts until a site is added. */
struct site *sites_find(const struct sites *sites, uint64_t pc);

/* Whether a store is one of a routine's that are made to move or fill runs of any length. */
bool sites_is_bulk(struct history *history, const struct insn *store);

/* Makes a site of the store at `pc`, and of the rest of its routine if that is a bulk one, or wakes
 * it. Does nothing in generated code, where a breakpoint breaks rr. */
enum status sites_add_store(struct sites *sites, struct history *history, uint64_t pc);

/* False if it cannot be: its module may not have been loaded yet. */
bool site_arm(struct site *site, struct pass *pass);
void site_disarm(struct site *site, struct pass *pass);
/* Disarms it until it is added again, or the pass starts over. */
void site_rest(struct site *site, struct pass *pass);

/* Sets the breakpoints that are missing: all, or those of the late sites. */
void sites_arm(struct sites *sites, struct pass *pass, bool only_late);
/* The pass has gone back to a step, and has no breakpoints. */
void sites_rewind(struct sites *sites, uint32_t step);

/* Notes a visit to a site, which the target stands before. */
enum status sites_sight(struct sites *sites, struct pass *pass, const struct site *site);
/* Takes out the breakpoints that are hit too often for nothing, more readily if the plots have been
 * `quiet`. Drops the oldest sightings. */
void sites_tidy(struct sites *sites, struct pass *pass, bool quiet);

/* Looks back from a write whose store has just been made. */
struct hindsight {
  struct sites *sites;
  struct history *history;
  const struct write *write;
  bool may_probe; /* Sites that it lacks are added, for when the pass is run again. */
};

/* Its `read` gives STATUS_DEFERRED for memory that was not kept. */
struct rewinder sites_rewinder(struct hindsight *hindsight);

#endif
