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

/* Gives back the room that is not in use. */
#define vector_trim(v)                                                                             \
  do {                                                                                             \
    void *trimmed_ = (v)->count ? reallocarray((v)->items, (v)->count, sizeof *(v)->items) : NULL; \
    if (trimmed_) (v)->items = trimmed_, (v)->capacity = (v)->count;                               \
  } while (0)

/* Binary search: sets `index` to the first value below `count` for which `is_before`, an
 * expression in `index`, is false, or else to `count`. */
#define PARTITION_POINT(index, count, is_before)                                                   \
  do {                                                                                             \
    size_t low_ = 0, high_ = (count);                                                              \
    while (low_ < high_) {                                                                         \
      (index) = low_ + (high_ - low_) / 2;                                                         \
      if (is_before)                                                                               \
        low_ = (index) + 1;                                                                        \
      else                                                                                         \
        high_ = (index);                                                                           \
    }                                                                                              \
    (index) = low_;                                                                                \
  } while (0)

/* Sets `result` to the number of leading items for which `before` is true, by bisection. `before`
 * is an expression in `item`, a pointer, and must be true of a prefix only. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared. */
#define vector_partition(result, v, item, before)                                                  \
  do {                                                                                             \
    size_t at_;                                                                                    \
    PARTITION_POINT(at_, (v)->count, ({                                                            \
                      __auto_type item = &(v)->items[at_];                                         \
                      before;                                                                      \
                    }));                                                                           \
    (result) = at_;                                                                                \
  } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

#define vector_deinit(v) (free((v)->items), (v)->items = NULL, (v)->count = (v)->capacity = 0)

#endif
