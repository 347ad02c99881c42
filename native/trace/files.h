/* File descriptors, followed for the writes to memory that a trace has no record of: those to
 * /proc/PID/mem, and those to parts of a file that are only mapped later. */
#ifndef JITSRC_TRACE_FILES_H
#define JITSRC_TRACE_FILES_H

#include "trace/model.h"
#include "trace/reader.h"

/* A zeroed one is empty. */
struct files {
  VECTOR(struct open_file *) open_files;
  VECTOR(struct file_table *) tables;
  /* The last events that opened for writing, and wrote, a file that might be any. */
  uint32_t unknown_open_at, unknown_write_at;
  size_t pending_count;
};

void files_deinit(struct files *files);

/* Gives `task` the descriptors of `from`, which may be itself: the same table, or a copy. */
void files_inherit(struct files *files, struct model *model, struct task *task, struct task *from,
                   bool share);

/* A system call has returned. */
void files_apply_call(struct files *files, struct model *model, struct task *task,
                      const struct trace_frame *frame);
void files_apply_buffered_call(struct files *files, struct model *model, struct task *task,
                               const struct buffered_call *call);

/* Brings an object's contents up to date, just before `map` shares it through `fd`. */
void files_before_mapping(struct files *files, struct model *model, struct task *task, int32_t fd,
                          const struct map_record *map, struct object *object);

#endif
