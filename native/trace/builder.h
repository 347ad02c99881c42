/* Adds a trace's frames to a model, one at a time. */
#ifndef JITSRC_TRACE_BUILDER_H
#define JITSRC_TRACE_BUILDER_H

#include "trace/files.h"

/* Zero it, and set `model`, before initialising its reader. */
struct builder {
  struct model *model;
  struct trace_reader reader;
  struct files files;
  double first_seconds;
};

/* Adds the frame that the reader has just read. False, with the reader's `error` set, if the model
 * cannot be trusted from this event on. */
bool builder_add_frame(struct builder *builder);

/* The same for a frame that the caller has filled in, which made no task. `map` may be NULL. */
void builder_add_told(struct builder *builder, struct map_record *map);

void builder_add_map(struct builder *builder, struct task *task, struct space *space,
                     struct map_record *map);
/* Adds the mappings that the frame made, in `space`. */
void builder_add_maps(struct builder *builder, struct task *task, struct space *space, bool exec);

/* shmget has made a segment. */
void builder_add_segment(struct builder *builder, uint64_t id);

static inline struct span builder_pages(const struct builder *builder, uint64_t start,
                                        uint64_t size) {
  uint64_t mask = builder->reader.page_size - 1;
  return span_of(start, (size + mask) & ~mask);
}

#endif
