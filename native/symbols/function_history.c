#include "symbols/function_history.h"

void function_history_deinit(struct function_history *history) {
  range_set_deinit(&history->valid);
  for (size_t i = 0; i < history->changes.count; i++)
    if (history->changes.items[i].begins) free(history->changes.items[i].function);
  vector_deinit(&history->changes);
  *history = (struct function_history){0};
}

static void set_valid(struct function_history *history, struct jit_function *function, bool valid) {
  if (valid) {
    struct range range = {function->start, function->end, function};
    function->valid = range_set_insert(&history->valid, range);
    if (!function->valid) history->out_of_memory = true;
  } else if (function->valid) {
    range_set_remove(&history->valid, function->start);
    function->valid = false;
  }
}

void function_history_turn(struct function_history *history, uint64_t time) {
  const struct function_change *changes = history->changes.items;
  while (history->applied > 0 && changes[history->applied - 1].time > time) {
    const struct function_change *change = &changes[--history->applied];
    set_valid(history, change->function, !change->begins);
  }
  while (history->applied < history->changes.count && changes[history->applied].time <= time) {
    const struct function_change *change = &changes[history->applied++];
    set_valid(history, change->function, change->begins);
  }
}

struct jit_function *function_history_find(const struct function_history *history, uint64_t start,
                                           uint64_t end) {
  return range_set_find(&history->valid, start, end);
}

bool function_history_find_all(const struct function_history *history, uint64_t start, uint64_t end,
                               function_list *found) {
  for (const struct jit_function *next; (next = function_history_find(history, start, end));
       start = next->end)
    if (!vector_push(found, next)) return false;
  return true;
}

static bool record(struct function_history *history, struct function_change change) {
  if (!vector_push(&history->changes, change)) {
    history->out_of_memory = true;
    return false;
  }
  function_history_turn(history, UINT64_MAX);
  return true;
}

void function_history_end(struct function_history *history, uint64_t time, uint64_t start,
                          uint64_t end) {
  function_history_turn(history, UINT64_MAX);
  struct jit_function *old;
  while ((old = function_history_find(history, start, end)))
    if (!record(history, (struct function_change){time, old, false})) return;
}

struct jit_function *function_history_add(struct function_history *history, uint64_t time,
                                          uint64_t start, uint64_t size, const char *name,
                                          size_t length) {
  if (start + size <= start) return NULL;
  function_history_end(history, time, start, start + size);
  struct jit_function *function = malloc(sizeof *function + length + 1);
  if (!function) {
    history->out_of_memory = true;
    return NULL;
  }
  *function = (struct jit_function){.start = start, .end = start + size};
  memcpy(function->name, name, length);
  function->name[length] = '\0';
  if (record(history, (struct function_change){time, function, true})) return function;
  free(function);
  return NULL;
}
