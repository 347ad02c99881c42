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

/* An empty table, or NULL if out of memory. */
struct patterns *patterns_create(void);
void patterns_destroy(struct patterns *table);

enum { PATTERN_ERROR_SIZE = 256 };

/* Appends a copy of `pattern`, whose `is_patch` is worked out here. False, with the cause in
 * `error`, if it cannot. Pointers from patterns_match() do not outlive this call. */
bool patterns_add(struct patterns *table, const char *base_regex, const char *function_regex,
                  const struct pattern *pattern, char error[PATTERN_ERROR_SIZE]);

/* The first pattern after `previous` that has run into the limit on backtracking, or NULL. Such a
 * pattern matches nothing from then on. */
const struct pattern *patterns_abandoned(const struct patterns *table,
                                         const struct pattern *previous);

/* The first pattern after `previous` (NULL: from the start) that matches a stack, or NULL. `names`
 * run innermost first, inlined frames included; a nameless frame is NULL. */
const struct pattern *patterns_match(struct patterns *table, const char *const *names, size_t count,
                                     const struct pattern *previous);

#endif
