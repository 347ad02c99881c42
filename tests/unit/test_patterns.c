/* Matching the pattern table against stacks. */
#include "copy/patterns.h"

#include "check.h"
#include "vector.h"

static char error[PATTERN_ERROR_SIZE];

static bool add(struct patterns *table, const char *origin, const char *base, unsigned hops,
                const char *function, const char *source) {
  return patterns_add(table, base, function, &(struct pattern){hops, source, "0", origin, false},
                      error);
}

/* The origins of every pattern that matches, in order. */
static const char *matches(struct patterns *table, const char *const *names, size_t count) {
  static char origins[16];
  size_t found = 0;
  for (const struct pattern *at = NULL; (at = patterns_match(table, names, count, at));)
    origins[found++] = *at->origin;
  origins[found] = '\0';
  return origins;
}

#define MATCHES(expected, ...)                                                                     \
  do {                                                                                             \
    const char *names[] = {__VA_ARGS__};                                                           \
    CHECK_TEXT(matches(table, names, COUNT_OF(names)), expected);                                  \
  } while (0)

int main(void) {
  struct patterns *table = patterns_create();
  MATCHES("", "memcpy");
  CHECK(add(table, "a", "_*mem(cpy|move)", 1, "Asm::finish", "buffer"));
  CHECK(!add(table, "x", "mem(", 9, "f", "0") && strstr(error, "base_name"));
  CHECK(!add(table, "x", "mem", 9, "[", "0") && strstr(error, "func_name"));
  CHECK(add(table, "b", "<unnamed>", 0, ".*", "0"));
  CHECK(add(table, "c", "Vec<.*>::new_<.*>", 2, "gr\\u00f6\\w+$", "begin()"));
  CHECK(add(table, "d", "", 1, "Asm::", "buffer"));

  MATCHES("ad", "__memmove_avx_unaligned_erms", "Asm::finish(int)");
  MATCHES("d", "my_memcpy", "Asm::finish");
  MATCHES("", "memcpy", "js::Asm::finish");
  MATCHES("", "memcpy", "helper", "Asm::finish");
  MATCHES("", "memcpy");
  MATCHES("b", NULL, NULL);
  MATCHES("c", "Vec<a<b> >::new_<c>", NULL, "größer");
  MATCHES("", "\xff\xfe", "\xc3");
  CHECK(!patterns_match(table, NULL, 0, NULL));
  CHECK(patterns_match(table, (const char *[]){NULL}, 1, NULL)->is_patch);
  CHECK(!patterns_match(table, (const char *[]){"f", "Asm::g"}, 2, NULL)->is_patch);

  /* One that backtracks without end is given up, and the rest still work. */
  CHECK(add(table, "e", "(m+)+$", 0, "", "0") && add(table, "f", "m", 0, "", "0"));
  MATCHES("ef", "mm");
  CHECK(!patterns_abandoned(table, NULL));
  MATCHES("f", "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm!");
  MATCHES("f", "mm");
  const struct pattern *abandoned = patterns_abandoned(table, NULL);
  CHECK_TEXT(abandoned->origin, "e");
  CHECK(!patterns_abandoned(table, abandoned));
  patterns_destroy(table);
}
