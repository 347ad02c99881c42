#include "symbols/perf_map.h"

static bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

static int hex_digit(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  c |= 0x20;
  return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* Reads a number and the space after it. .NET writes 0x before its addresses. */
static bool read_number(const char **text, const char *end, uint64_t *number) {
  const char *at = *text;
  if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x') at += 2;
  const char *digits = at;
  for (*number = 0; at < end && hex_digit(*at) >= 0; at++) {
    if (*number >> 60) return false;
    *number = *number << 4 | (uint64_t)hex_digit(*at);
  }
  if (at == digits || at == end || !is_space(*at)) return false;
  while (at < end && is_space(*at)) at++;
  *text = at;
  return true;
}

static bool read_entry(struct function_history *history, uint64_t time, const char *line,
                       const char *end) {
  if (end - line >= 3 && memcmp(line, "\xef\xbb\xbf", 3) == 0) line += 3;
  while (line < end && is_space(*line)) line++;
  while (line < end && is_space(end[-1])) end--;
  if (line == end) return true;
  uint64_t start, size;
  if (!read_number(&line, end, &start) || !read_number(&line, end, &size)) return false;
  return size == 0 || function_history_add(history, time, start, size, line, (size_t)(end - line));
}

bool perf_map_read_line(struct function_history *history, uint64_t time, const char *line,
                        size_t length) {
  bool understood = true;
  const char *end = line + length;
  for (const char *cut; (cut = memchr(line, '\r', (size_t)(end - line))); line = cut + 1)
    understood &= read_entry(history, time, line, cut);
  return read_entry(history, time, line, end) && understood;
}
