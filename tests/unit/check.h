/* Assertions for the unit tests. The first failure ends the program. */
#ifndef JITSRC_TESTS_CHECK_H
#define JITSRC_TESTS_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                      \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

#define CHECK_EQ(actual, expected)                                                                 \
  do {                                                                                             \
    unsigned long long got_ = (actual), wanted_ = (expected);                                      \
    if (got_ != wanted_) {                                                                         \
      fprintf(stderr, "%s:%d: %s is %#llx, not %#llx\n", __FILE__, __LINE__, #actual, got_,        \
              wanted_);                                                                            \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

#define CHECK_TEXT(actual, expected)                                                               \
  do {                                                                                             \
    const char *got_ = (actual), *wanted_ = (expected);                                            \
    if (strcmp(got_, wanted_) != 0) {                                                              \
      fprintf(stderr, "%s:%d: got \"%s\", not \"%s\"\n", __FILE__, __LINE__, got_, wanted_);       \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

#endif
