/* Turns many questions of history_last_write into one survey: which plots, and from when to when.
 */
#ifndef JITSRC_HISTORY_SURVEY_PLAN_H
#define JITSRC_HISTORY_SURVEY_PLAN_H

#include "history/survey.h"

/* A question that was put off. */
struct want {
  struct range range;
  struct moment cursor;
  struct moment before; /* Later than `cursor`, and one that can be gone to. */
  unsigned surveys;     /* How many should have answered it. */
};

/* Surveys the latest of the wants, and as many more as one run can; or, if they are few, only says
 * that it has. The run starts at the last store to one of them, `eighths` of the way through the
 * list. Reorders the list, and gives how many at its front took part. */
enum status survey_wants(struct survey *survey, struct want **wants, size_t count, unsigned eighths,
                         size_t *taken);

/* Finds the call of the function `depth` frames up from a write. */
enum status survey_call_of(struct history *history, const struct write *write, unsigned depth,
                           struct moment *moment, bool *found);

#endif
