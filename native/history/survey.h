/* Notes every store to ranges that are too long to watch, in one forward run.
 *
 * Breakpoints catch the instructions that are known to store there. New ones are found in two ways:
 * by watchpoints that keep just ahead of the last store, and by comparing memory with what the
 * noted stores account for. After a difference, the run goes back a little, watches those bytes to
 * see what changed them, and is repeated.
 *
 * That leaves one kind of store: it changes nothing, lies apart from those before it, and is made
 * by an instruction with no breakpoint. Only an audit, which watches every byte in turn, finds
 * those. */
#ifndef JITSRC_HISTORY_SURVEY_H
#define JITSRC_HISTORY_SURVEY_H

#include "history/survey_sites.h"

enum audit { AUDIT_NONE, AUDIT_IF_QUICK, AUDIT_ALL };

/* It keeps what it has learnt of the engine's code from one run to the next. */
struct survey {
  struct history *history;
  enum audit audit;
  bool unaudited; /* Some run has not been audited. */
  struct sites sites;
};

/* The history forgets the spans that were not audited, and their writes: they must not answer for a
 * single search, which is exact. */
void survey_deinit(struct survey *survey);

/* Fill in the pass as for pass_begin, and in each plot `range`, `views` and `asked`. `seed` is a
 * store that it will meet, or NULL. The history gets the plots' spans. */
enum status survey_run(struct survey *survey, struct pass *pass, const struct write *seed);

#endif
