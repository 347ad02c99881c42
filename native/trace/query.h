/* The questions of trace/index.h, put to a model. `data` is the trace's data stream. */
#ifndef JITSRC_TRACE_QUERY_H
#define JITSRC_TRACE_QUERY_H

#include "trace/model.h"

struct question {
  const struct model *model;
  struct stream *data;
  int32_t tid;
  uint64_t event;
};

bool query_mapping(const struct question *question, uint64_t address, struct mapping *mapping);
bool query_stretch(const struct question *question, struct cell cell, bool nonzero,
                   struct stretch *stretch);
const char *query_buffered_call(const struct question *question, uint64_t address);

/* An event past the end stands for the last. All zero if there are none. */
struct event query_event(const struct model *model, uint64_t event);

#endif
