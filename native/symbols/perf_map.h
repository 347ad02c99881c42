/* The lines of a perf-PID.map: START SIZE NAME, with both numbers in hex. */
#ifndef JITSRC_SYMBOLS_PERF_MAP_H
#define JITSRC_SYMBOLS_PERF_MAP_H

#include "symbols/function_history.h"

/* Adds the line's function. False if the line is neither that nor blank. A carriage return ends an
 * entry too. */
bool perf_map_read_line(struct function_history *history, uint64_t time, const char *line,
                        size_t length);

#endif
