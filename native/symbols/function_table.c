#include "symbols/function_table.h"

void function_table_deinit(struct function_table *table) {
  for (size_t i = 0; i < TABLE_MAX_FEEDS; i++) feed_deinit(&table->feeds[i]);
}

bool function_table_out_of_memory(const struct function_table *table) {
  for (size_t i = 0; i < TABLE_MAX_FEEDS; i++)
    if (table->feeds[i].history.out_of_memory) return true;
  return false;
}

static const struct jit_function *in_feed(const struct function_table *table, size_t feed,
                                          uint64_t address) {
  return function_history_find(&table->feeds[feed].history, address, address + 1);
}

const struct jit_function *function_table_at(const struct function_table *table, uint64_t address) {
  const struct jit_function *function = NULL;
  for (size_t i = 0; i < TABLE_MAX_FEEDS && !function; i++) function = in_feed(table, i, address);
  return function;
}

/* Whether a feed before `feed` has a function there that the search has found. */
static bool found_already(const struct function_table *table, size_t feed, uint64_t start,
                          const char *text) {
  for (size_t i = 0; i < feed; i++) {
    const struct jit_function *other = in_feed(table, i, start);
    if (other && other->start == start && strstr(other->name, text)) return true;
  }
  return false;
}

static int by_start(const void *left, const void *right) {
  const struct jit_function *const *a = left, *const *b = right;
  return ((*a)->start > (*b)->start) - ((*a)->start < (*b)->start);
}

bool function_table_search(const struct function_table *table, const char *text, bool past,
                           function_list *found) {
  for (size_t i = 0; i < TABLE_MAX_FEEDS; i++) {
    const struct function_history *history = &table->feeds[i].history;
    for (size_t j = 0; j < history->applied; j++) {
      const struct jit_function *function = history->changes.items[j].function;
      if (history->changes.items[j].begins && (past || function->valid) &&
          strstr(function->name, text) && !found_already(table, i, function->start, text) &&
          !vector_push(found, function))
        return false;
    }
  }
  if (found->count) qsort(found->items, found->count, sizeof(void *), by_start);
  return true;
}

bool function_table_starting(const struct function_table *table, uint64_t address,
                             function_list *found) {
  for (size_t i = 0; i < TABLE_MAX_FEEDS; i++) {
    const struct jit_function *function = in_feed(table, i, address);
    if (function && function->start == address && !vector_push(found, function)) return false;
  }
  return true;
}

bool function_table_news(struct function_table *table, function_list *found) {
  for (size_t i = 0; i < TABLE_MAX_FEEDS; i++) {
    const struct function_history *history = &table->feeds[i].history;
    size_t then = table->reported[i], now = history->applied;
    for (size_t j = then < now ? then : now; found && j < (then < now ? now : then); j++)
      if (!vector_push(found, history->changes.items[j].function)) return false;
    table->reported[i] = now;
  }
  return true;
}
