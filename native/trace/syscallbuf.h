/* The records that rr's preload library leaves of buffered system calls. One has the call's number,
 * result and output, but none of its arguments. */
#ifndef JITSRC_TRACE_SYSCALLBUF_H
#define JITSRC_TRACE_SYSCALLBUF_H

#include "trace/journal.h"
#include "trace/stream.h"
#include "trace/syscalls.h"

/* A buffer's contents, in a trace's data stream. */
struct flush {
  uint64_t position, size;
  uint32_t header_size;
  enum trace_arch arch;
};

struct buffered_call {
  const struct system_call *call;
  int64_t result;
  struct span span; /* Of the record, as offsets in the buffer. */
  bool has_output;
  bool assisted; /* rr acts it out on replay, which it does for writes to /proc/PID/mem. */
};

/* Steps from one record to the next; start with a zeroed `call`. False after the last, and if
 * `data` is damaged, which it then says. */
bool flush_next_call(const struct flush *flush, struct stream *data, struct buffered_call *call);

#endif
