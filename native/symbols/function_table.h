/* The one table of JIT functions: every feed of a process, asked as one. */
#ifndef JITSRC_SYMBOLS_FUNCTION_TABLE_H
#define JITSRC_SYMBOLS_FUNCTION_TABLE_H

#include "symbols/feed.h"

enum { TABLE_MAX_FEEDS = 16 };

/* A zeroed one is empty. Where feeds disagree about an address, the first of them is believed. */
struct function_table {
  struct feed feeds[TABLE_MAX_FEEDS];
  size_t reported[TABLE_MAX_FEEDS]; /* Each history's `applied` at the last function_table_news. */
};

void function_table_deinit(struct function_table *table);
bool function_table_out_of_memory(const struct function_table *table);

const struct jit_function *function_table_at(const struct function_table *table, uint64_t address);

/* The rest append to `found`, and are false if memory runs out. */

/* The functions whose names contain `text`, by address, one to each start. With `past`, also those
 * that have ended. */
bool function_table_search(const struct function_table *table, const char *text, bool past,
                           function_list *found);
/* The function that starts at `address` according to each feed. */
bool function_table_starting(const struct function_table *table, uint64_t address,
                             function_list *found);
/* Those that have begun or ended since the last call. `found` may be NULL, to pass them over. */
bool function_table_news(struct function_table *table, function_list *found);

#endif
