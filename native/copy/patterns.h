/* The table of hand-written copy patterns, and matching it against a stack. */
#ifndef JITSRC_COPY_PATTERNS_H
#define JITSRC_COPY_PATTERNS_H

#include <stdbool.h>
#include <stddef.h>

/* Strings belong to the table. */
struct pattern {
  unsigned hops;
  const char *source, *dest; /* gdb expressions, for frame `hops` */
  const char *origin;        /* FILE:LINE */
  bool is_patch;             /* Both expressions are "0". */
};

struct patterns;

/* The first pattern after `previous` (NULL: from the start) that matches a stack, or NULL. `names`
 * run innermost first, inlined frames included; a nameless frame is NULL. */
const struct pattern *patterns_match(struct patterns *table, const char *const *names, size_t count,
                                     const struct pattern *previous);

#endif
