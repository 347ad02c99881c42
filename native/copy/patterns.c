#include "copy/patterns.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>

#include "vector.h"

/* Ample for several `.*` on a C++ name of some kilobytes, and a fraction of a second to reach. */
enum { MATCH_LIMIT = 5000000, HEAP_LIMIT_KIB = 16384 };

struct entry {
  struct pattern pattern; /* First, so that a pattern's address is its entry's. */
  pcre2_code *base, *function;
  bool abandoned;
};

struct patterns {
  VECTOR(struct entry) entries;
  pcre2_match_context *limits;
  pcre2_match_data *scratch;
};

struct patterns *patterns_create(void) {
  struct patterns *table = calloc(1, sizeof *table);
  if (!table) return NULL;
  table->limits = pcre2_match_context_create(NULL);
  table->scratch = pcre2_match_data_create(1, NULL);
  if (!table->limits || !table->scratch) {
    patterns_destroy(table);
    return NULL;
  }
  pcre2_set_match_limit(table->limits, MATCH_LIMIT);
  pcre2_set_heap_limit(table->limits, HEAP_LIMIT_KIB);
  return table;
}

static void entry_deinit(struct entry *entry) {
  pcre2_code_free(entry->base);
  pcre2_code_free(entry->function);
  free((char *)entry->pattern.source);
  free((char *)entry->pattern.dest);
  free((char *)entry->pattern.origin);
}

void patterns_destroy(struct patterns *table) {
  if (!table) return;
  for (size_t i = 0; i < table->entries.count; i++) entry_deinit(&table->entries.items[i]);
  vector_deinit(&table->entries);
  pcre2_match_context_free(table->limits);
  pcre2_match_data_free(table->scratch);
  free(table);
}

/* The options make it read as Python's re.match does, `\uXXXX` included. */
static pcre2_code *compile(const char *field, const char *regex, char *error) {
  int code;
  PCRE2_SIZE offset;
  uint32_t options = PCRE2_ANCHORED | PCRE2_UTF | PCRE2_UCP | PCRE2_ALT_BSUX;
  pcre2_code *compiled =
      pcre2_compile((PCRE2_SPTR)regex, PCRE2_ZERO_TERMINATED, options, &code, &offset, NULL);
  if (!compiled) {
    PCRE2_UCHAR cause[160];
    pcre2_get_error_message(code, cause, sizeof cause);
    snprintf(error, PATTERN_ERROR_SIZE, "%s is not a valid regex: %s at offset %zu", field, cause,
             offset);
  }
  return compiled;
}

bool patterns_add(struct patterns *table, const char *base_regex, const char *function_regex,
                  const struct pattern *pattern, char error[PATTERN_ERROR_SIZE]) {
  struct entry entry = {
      .pattern = {pattern->hops, strdup(pattern->source), strdup(pattern->dest),
                  strdup(pattern->origin),
                  strcmp(pattern->source, "0") == 0 && strcmp(pattern->dest, "0") == 0},
      .base = compile("base_name", base_regex, error),
  };
  if (entry.base) entry.function = compile("func_name", function_regex, error);
  if (entry.function) {
    if (entry.pattern.source && entry.pattern.dest && entry.pattern.origin &&
        vector_push(&table->entries, entry)) {
      return true;
    }
    snprintf(error, PATTERN_ERROR_SIZE, "out of memory");
  }
  entry_deinit(&entry);
  return false;
}

static size_t index_after(const struct patterns *table, const struct pattern *previous) {
  return previous ? (size_t)((const struct entry *)previous - table->entries.items) + 1 : 0;
}

static bool name_matches(struct patterns *table, struct entry *entry, const pcre2_code *regex,
                         const char *name) {
  int result = pcre2_match(regex, (PCRE2_SPTR)(name ? name : "<unnamed>"), PCRE2_ZERO_TERMINATED, 0,
                           0, table->scratch, table->limits);
  if (result == PCRE2_ERROR_MATCHLIMIT || result == PCRE2_ERROR_HEAPLIMIT ||
      result == PCRE2_ERROR_DEPTHLIMIT)
    entry->abandoned = true;
  return result >= 0;
}

const struct pattern *patterns_match(struct patterns *table, const char *const *names, size_t count,
                                     const struct pattern *previous) {
  for (size_t i = index_after(table, previous); i < table->entries.count; i++) {
    struct entry *entry = &table->entries.items[i];
    if (!entry->abandoned && entry->pattern.hops < count &&
        name_matches(table, entry, entry->base, names[0]) &&
        name_matches(table, entry, entry->function, names[entry->pattern.hops]))
      return &entry->pattern;
  }
  return NULL;
}

const struct pattern *patterns_abandoned(const struct patterns *table,
                                         const struct pattern *previous) {
  for (size_t i = index_after(table, previous); i < table->entries.count; i++)
    if (table->entries.items[i].abandoned) return &table->entries.items[i].pattern;
  return NULL;
}
