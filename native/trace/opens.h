/* When a recorded process opened files for writing.
 *
 * A trace holds neither the paths nor what was written, so those take a replay. This says whether
 * one is needed, and where it must look. rr buffers such an open only if it has O_EXCL. */
#ifndef JITSRC_TRACE_OPENS_H
#define JITSRC_TRACE_OPENS_H

#include "trace/reader.h"

struct trace_open {
  uint64_t event; /* Of the call's return. */
  int32_t tid;
  int32_t fd;    /* -1: this is an exec, after which earlier opens are another program's. */
  uint64_t pc;   /* Where the call returned to. */
  uint64_t path; /* Its address. */
};

typedef VECTOR(struct trace_open) trace_open_list;

/* Appends those of process `pid`, in order. If it fails, `error` says why. */
bool trace_opens_read(const char *directory, int32_t pid, trace_open_list *opens,
                      char error[TRACE_ERROR_SIZE]);

#endif
