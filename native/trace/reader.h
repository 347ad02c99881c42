/* An rr trace as a series of frames, each with the tasks and mappings that it made. */
#ifndef JITSRC_TRACE_READER_H
#define JITSRC_TRACE_READER_H

#include <limits.h>

#include "trace/capnp.h"
#include "trace/journal.h"
#include "trace/syscalls.h"

enum { TRACE_ERROR_SIZE = 512 };

enum frame_kind {
  FRAME_OTHER,
  FRAME_PATCH,   /* rr rewrote code for its own ends. */
  FRAME_HANDLER, /* A signal handler is entered. */
  FRAME_FLUSH,   /* The thread makes the system calls that it had buffered. */
  FRAME_ENTRY,   /* Of a system call. */
  FRAME_RETURN,  /* From a system call. */
};

/* Memory that rr sets on replay. */
struct memory_write {
  int32_t tid;
  struct span span;
  uint64_t position; /* Of its bytes in the data stream. */
  struct list holes; /* Runs of zeros, which have no bytes there. */
};

struct protection {
  struct span span;
  uint32_t prot;
};

/* A descriptor that rr found worth watching as it was opened. */
struct opened_file {
  int32_t fd, memory_of; /* The thread whose /proc/PID/mem it is, or 0. */
  uint64_t device, inode;
};

struct trace_frame {
  uint32_t event;
  int32_t tid;
  double seconds;
  enum frame_kind kind;
  bool instant; /* See event_summary. */
  enum trace_arch arch;
  uint64_t pc, sp; /* 0 if it has no registers. */
  VECTOR(struct memory_write) writes;
  VECTOR(struct protection) protections; /* A flush's mprotect calls, in order. */

  /* Of a system call. */
  const struct system_call *call;
  enum trace_arch call_arch;
  uint64_t arguments[6];
  int64_t result;
  int64_t write_offset;              /* Of write() on a descriptor that rr watches, or -1. */
  VECTOR(struct span) advised;       /* What a failed madvise reached. */
  VECTOR(struct opened_file) opened; /* By any call, recvmsg included. */
  VECTOR(int32_t) closed;            /* By execve. */
};

enum task_change { TASK_CLONE, TASK_EXEC, TASK_EXIT, TASK_DETACH };

struct task_record {
  enum task_change change;
  int32_t tid, parent;
  uint32_t clone_flags;
};

struct map_record {
  struct span span;
  uint64_t device, inode, offset, file_size;
  uint32_t prot, flags;
  bool starts_zeroed, through_read_only_fd;
  char name[PATH_MAX];
  char copy[PATH_MAX];   /* The file that replay maps, from the trace's directory; may be empty. */
  struct list other_fds; /* Writable descriptors of the same file; see map_record_fd(). */
};

/* A stream of messages that each name their event, read one ahead. */
struct side_stream {
  struct stream stream;
  struct message message;
  struct record ahead;
  bool has_ahead;
};

struct trace_reader {
  int directory;
  uint32_t page_size, buffer_header_size;
  struct stream events, data;
  struct side_stream tasks, maps;
  struct message message;
  struct trace_frame frame;
  uint64_t data_position;
  double uncounted_seconds;
  char error[TRACE_ERROR_SIZE]; /* Empty until something fails. */
};

#define TRACE_READER_CLOSED                                                                        \
  ((struct trace_reader){.directory = -1,                                                          \
                         .events.fd = -1,                                                          \
                         .data.fd = -1,                                                            \
                         .tasks.stream.fd = -1,                                                    \
                         .maps.stream.fd = -1})

/* Call trace_reader_deinit() even if this fails. */
bool trace_reader_init(struct trace_reader *reader, const char *directory);
void trace_reader_deinit(struct trace_reader *reader);

/* Each is false when there is no more, or sets `error`. The last two give those of `frame`. */
bool trace_reader_next_frame(struct trace_reader *reader);
bool trace_reader_next_task(struct trace_reader *reader, struct task_record *task);
bool trace_reader_next_map(struct trace_reader *reader, struct map_record *map);

/* The first `size` bytes of a write that has no holes. */
bool trace_reader_data(struct trace_reader *reader, const struct memory_write *write, void *buffer,
                       size_t size);

/* As addresses. */
struct span memory_write_hole(const struct memory_write *write, size_t index);
void map_record_fd(const struct map_record *map, size_t index, int32_t *tid, int32_t *fd);

#endif
