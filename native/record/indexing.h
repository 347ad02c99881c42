/* Tells a log's system calls to a trace index, as rr's trace would have. Each step is an event. */
#ifndef JITSRC_RECORD_INDEXING_H
#define JITSRC_RECORD_INDEXING_H

#include "record/calls.h"

/* Gives `past` the index's model too. NULL if memory runs out. */
struct trace_index *index_log(const struct log *log, struct past *past,
                              const struct final_state *final, int32_t thread);

#endif
