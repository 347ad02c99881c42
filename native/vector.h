/* A growable array of any type. A zeroed one is empty. */
#ifndef JITSRC_VECTOR_H
#define JITSRC_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define VECTOR(type)                                                                               \
  struct {                                                                                         \
    type *items; /* NOLINT(bugprone-macro-parentheses) */                                          \
    size_t count, capacity;                                                                        \
  }

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline bool vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) {
  if (wanted <= *capacity) return true;
  size_t grown = wanted > *capacity * 2 ? wanted : *capacity * 2;
  void *block;
  memcpy(&block, items, sizeof block);
  block = reallocarray(block, grown, item_size);
  if (!block) return false;
  memcpy(items, &block, sizeof block);
  *capacity = grown;
  return true;
}

/* Both are false when memory runs out, and leave the vector as it was. */
#define vector_reserve(v, wanted)                                                                  \
  vector_grow(&(v)->items, &(v)->capacity, (wanted), sizeof(__typeof__(*(v)->items)))
#define vector_push(v, ...)                                                                        \
  (vector_reserve(v, (v)->count + 1) && ((v)->items[(v)->count] = (__VA_ARGS__), ++(v)->count))

/* Sets `result` to the number of leading items for which `before` is true, by bisection. `before`
 * is an expression in `item`, a pointer, and must be true of a prefix only. */
#define vector_partition(result, v, item, before)                                                  \
  do {                                                                                             \
    size_t low_ = 0, high_ = (v)->count;                                                           \
    while (low_ < high_) {                                                                         \
      size_t middle_ = low_ + (high_ - low_) / 2;                                                  \
      __auto_type item = &(v)->items[middle_]; /* NOLINT(bugprone-macro-parentheses) */            \
      if (before)                                                                                  \
        low_ = middle_ + 1;                                                                        \
      else                                                                                         \
        high_ = middle_;                                                                           \
    }                                                                                              \
    (result) = low_;                                                                               \
  } while (0)

#define vector_deinit(v) (free((v)->items), (v)->items = NULL, (v)->count = (v)->capacity = 0)

#endif
