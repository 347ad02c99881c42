/* Runs part of a survey again under watchpoints, to find the stores that it missed. */
#ifndef JITSRC_HISTORY_SURVEY_INSPECT_H
#define JITSRC_HISTORY_SURVEY_INSPECT_H

#include "history/survey.h"

typedef VECTOR(uint64_t) word_list;

/* Adds the word that holds a cell of the plot, in each of its views. */
enum status words_add(word_list *words, const struct history *history, const struct plot *plot,
                      uint64_t at);
/* False if no debug register is free. */
bool word_watch(struct history *history, uint64_t word);
void word_unwatch(struct history *history, uint64_t word);

struct inspection {
  struct survey *survey;
  struct pass pass;
  unsigned news;        /* The sites' count of them when the run that is inspected began. */
  bool with_late_sites; /* Look for stores that a site made before it was known. */
  size_t watched;       /* How many words there were debug registers for. */
  bool again; /* That run should be repeated. Stores that it would miss again are doubted. */
};

/* Watches the first few of `words`. */
enum status inspect(struct inspection *inspection, const uint64_t *words, size_t count);

#endif
