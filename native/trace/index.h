/* What an rr recording says about memory without being replayed: where each byte was mapped, when
 * it could be stored to and through which addresses, and when the kernel wrote it.
 *
 * An event is a frame's number in the trace. "During event E" is the execution that leads up to
 * frame E: after frame E - 1 has taken effect, and before E has.
 */
#ifndef JITSRC_TRACE_INDEX_H
#define JITSRC_TRACE_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { STRETCH_MAX_VIEWS = 8 };

/* What happened to a byte at the event that began a stretch. */
enum change {
  CHANGE_VIEWS,   /* Its contents stayed. A view of it came, went or changed its protection. */
  CHANGE_ZEROED,  /* It came into being as zero, or was reset: anonymous mmap, brk, madvise. */
  CHANGE_FILE,    /* It was mapped from a file that the recording had not written there. */
  CHANGE_MOVED,   /* mremap brought it from `source`. */
  CHANGE_WRITTEN, /* The kernel wrote it: read, /proc/self/mem, pwrite to the backing file. */
  CHANGE_FORKED,  /* The process began, with a copy of its parent's. `tid` is the parent's. */
  CHANGE_EARLIER, /* It was there when the recording began, in the middle of a run. */
};

/* A byte, named so that the name outlives any one mapping of it. */
struct cell {
  uint64_t object; /* A shared file or segment, or one address space's private memory. */
  uint64_t offset; /* In the file; the address, for private memory. */
};

/* A run of events in which only stores through `views` can have written a byte. */
struct stretch {
  uint64_t begin; /* It starts once this event has taken effect. */
  enum change change;
  /* All of this holds for `below` bytes under the byte too, and for `above` bytes over it. */
  uint64_t below, above;

  /* The byte's address in each writable mapping of it in the asking process. */
  uint64_t views[STRETCH_MAX_VIEWS];
  unsigned view_count;
  /* Another process that ran in the stretch had a writable view (or the views did not fit). */
  int32_t foreign_pid;

  /* About the event `begin`. Strings belong to the index. */
  int32_t tid;
  uint64_t pc;         /* The thread's pc as the event left it. */
  const char *syscall; /* NULL if it was not one. */
  bool buffered;       /* The change lies somewhere in a flush of buffered system calls. */
  uint64_t source;     /* CHANGE_MOVED: the byte's old address. */
  const char *file;    /* CHANGE_FILE */
  uint64_t file_offset;
  /* CHANGE_FILE, of a private mapping: the same byte of the file, if the recording had mapped that
   * shared, so that its history may go on there. Otherwise `object` is 0. */
  struct cell backing;
  /* CHANGE_WRITTEN with no system call: who wrote, as a noun phrase. */
  const char *writer;

  /* The last event of the stretch in which `foreign_pid` ran. */
  uint64_t foreign_event;
  /* rr records no arguments for a buffered call. If one that writes memory without a store
   * ("pwrite64" to /proc/PID/mem, "madvise", a cloned "read") may have hit the byte, this names the
   * last, made during `hidden_event`. The byte then has a view, even if it was not writable. */
  const char *hidden_syscall;
  uint64_t hidden_event;
};

/* The mapping that holds an address. */
struct mapping {
  uint64_t start, end, file_offset;
  const char *file; /* NULL if anonymous. It belongs to the index. */
  bool writable, executable, shared;
  struct cell cell; /* Of the address asked about. */
};

struct trace_index;

/* Starts reading the trace in `directory`, on a thread of its own. NULL only if out of memory. */
struct trace_index *trace_index_create(const char *directory);
/* One with no trace, which holds what its builder is told. NULL if out of memory. */
struct builder;
struct trace_index *trace_index_told(struct builder **builder);
void trace_index_destroy(struct trace_index *index);

enum index_state { INDEX_READY, INDEX_BUSY, INDEX_FAILED };

/* Waits at most `milliseconds` for events up to `event` to be indexed. Ask nothing about an event
 * until this has said INDEX_READY for it. */
enum index_state trace_index_wait(struct trace_index *index, uint64_t event, int milliseconds);
/* Why it failed, in one line. */
const char *trace_index_error(const struct trace_index *index);

/* False if nothing was mapped at `address` for thread `tid` during `event`. */
bool trace_index_mapping(struct trace_index *index, int32_t tid, uint64_t event, uint64_t address,
                         struct mapping *mapping);

/* The stretch that holds `event`, for the process of `tid`. It is as long as it can be: its
 * `begin` is below `event`, and really changed the byte or the set of its writable views. Ask again
 * with `begin` as the event for the stretch before. False if the cell does not exist then. */
bool trace_index_stretch(struct trace_index *index, int32_t tid, uint64_t event, struct cell cell,
                         struct stretch *stretch);

/* The same, for a byte that is known not to be zero during `event`. No buffered madvise can have
 * been the last to write such a byte of anonymous memory, which spares many short stretches. */
bool trace_index_stretch_nonzero(struct trace_index *index, int32_t tid, uint64_t event,
                                 struct cell cell, struct stretch *stretch);

/* The system call whose output lies at `address` in rr's system-call buffer during `event`. NULL if
 * the address is not in such a buffer, or in no call's record. */
const char *trace_index_buffered_call(struct trace_index *index, int32_t tid, uint64_t event,
                                      uint64_t address);

/* The recording's own clock, in seconds since it began: a measure of the cost of replaying. */
double trace_index_seconds(struct trace_index *index, uint64_t event);

struct event_summary {
  int32_t tid; /* The thread that runs during it. */
  uint64_t pc;
  bool returns;       /* From a system call, to `pc`. */
  bool flushes;       /* The thread made buffered system calls. */
  bool prints;        /* It wrote to standard output or error. */
  bool instant;       /* rr.soft patched code. A replay does that early, and never stops in it. */
  uint64_t signature; /* The call's result plus its second argument. */
};

struct event_summary trace_index_event(struct trace_index *index, uint64_t event);

#endif
