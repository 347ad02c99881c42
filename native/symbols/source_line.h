/* A line from DWARF's own table. gdb drops or passes over the last of several rows at one address,
 * and so gives the code after an inlined call a line of the function that was inlined. */
#ifndef JITSRC_SYMBOLS_SOURCE_LINE_H
#define JITSRC_SYMBOLS_SOURCE_LINE_H

#include <stdint.h>

struct source_lines;

/* NULL if the file has no DWARF that can be read. */
struct source_lines *source_lines_open(const char *path);
void source_lines_close(struct source_lines *lines);

/* The line of a linked address, or 0. `file` lasts as long as `lines`. */
int source_line(struct source_lines *lines, uint64_t address, const char **file);

#endif
