#include "trace/opens.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>

typedef VECTOR(int32_t) thread_list;

static size_t place_of(const thread_list *threads, int32_t tid) {
  size_t i = 0;
  while (i < threads->count && threads->items[i] != tid) i++;
  return i;
}

/* The address of the path, or 0 if the frame is not a successful open for writing. */
static uint64_t path_opened(const struct trace_frame *frame) {
  if (frame->kind != FRAME_RETURN || frame->result < 0) return 0;
  const uint64_t *arguments = frame->arguments;
  switch (frame->call->kind) {
  case CALL_OPEN: return arguments[1] & O_ACCMODE ? arguments[0] : 0;
  case CALL_OPENAT: return arguments[2] & O_ACCMODE ? arguments[1] : 0;
  case CALL_OPEN_OTHER: return arguments[strcmp(frame->call->name, "creat") != 0];
  default: return 0;
  }
}

/* False if out of memory. */
static bool take_frame(struct trace_reader *reader, thread_list *threads, trace_open_list *opens) {
  const struct trace_frame *frame = &reader->frame;
  struct trace_open open = {frame->event, frame->tid, -1, frame->pc, path_opened(frame)};
  struct task_record task;
  while (trace_reader_next_task(reader, &task)) {
    size_t place = place_of(threads, task.change == TASK_CLONE ? task.parent : task.tid);
    if (place == threads->count) continue;
    if (task.change == TASK_CLONE) {
      if (task.clone_flags & CLONE_THREAD && !vector_push(threads, task.tid)) return false;
    } else if (task.change == TASK_EXEC) {
      if (!vector_push(opens, open)) return false;
    } else if (place > 0) {
      threads->items[place] = threads->items[--threads->count];
    }
  }
  open.fd = (int32_t)frame->result;
  return !open.path || place_of(threads, frame->tid) == threads->count || vector_push(opens, open);
}

bool trace_opens_read(const char *directory, int32_t pid, trace_open_list *opens,
                      char error[TRACE_ERROR_SIZE]) {
  struct trace_reader reader;
  thread_list threads = {0};
  bool ok = trace_reader_init(&reader, directory) && vector_push(&threads, pid);
  while (ok && trace_reader_next_frame(&reader)) ok = take_frame(&reader, &threads, opens);
  /* A recording that was cut short is good as far as it goes. */
  snprintf(error, TRACE_ERROR_SIZE, "%s", reader.error[0] ? reader.error : "out of memory");
  vector_deinit(&threads);
  trace_reader_deinit(&reader);
  return ok;
}
