/* The thread that builds the model, and the lock that lets it be asked meanwhile. */
#include "trace/index.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "trace/builder.h"
#include "trace/query.h"

struct trace_index {
  struct builder builder;
  struct stream data; /* The askers' own place in the data stream. */
  pthread_t thread;
  bool has_thread;
  atomic_bool cancelled;

  /* Whoever wants `lock` waits for it holding `turnstile`, so that the builder, which takes it
   * again at once after each frame, cannot keep an asker out. */
  pthread_mutex_t turnstile, lock;
  pthread_cond_t progress;
  struct model model;
  uint64_t indexed, awaited;
  bool finished;
  char error[TRACE_ERROR_SIZE];
};

static void lock(struct trace_index *index) {
  pthread_mutex_lock(&index->turnstile);
  pthread_mutex_lock(&index->lock);
  pthread_mutex_unlock(&index->turnstile);
}

static void unlock(struct trace_index *index) { pthread_mutex_unlock(&index->lock); }

static void finish(struct trace_index *index, const char *error) {
  lock(index);
  snprintf(index->error, sizeof index->error, "%s", error);
  index->finished = true;
  pthread_cond_broadcast(&index->progress);
  unlock(index);
}

static void *build(void *argument) {
  struct trace_index *index = argument;
  struct trace_reader *reader = &index->builder.reader;
  while (!index->cancelled && trace_reader_next_frame(reader)) {
    lock(index);
    if (builder_add_frame(&index->builder)) index->indexed = reader->frame.event;
    if (index->indexed == index->awaited) pthread_cond_broadcast(&index->progress);
    unlock(index);
  }
  finish(index, reader->error[0] || reader->frame.event ? reader->error : "the trace is empty");
  return NULL;
}

/* gdb must get every signal on its own thread. A new thread starts with its maker's mask. */
static void start(struct trace_index *index) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  index->has_thread = pthread_create(&index->thread, NULL, build, index) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!index->has_thread) finish(index, "no thread could be started to read the trace");
}

static struct trace_index *create_empty(void) {
  struct trace_index *index = calloc(1, sizeof *index);
  if (!index) return NULL;
  pthread_mutex_init(&index->turnstile, NULL);
  pthread_mutex_init(&index->lock, NULL);
  pthread_cond_init(&index->progress, NULL);
  index->builder.model = &index->model;
  index->builder.reader = TRACE_READER_CLOSED;
  index->data.fd = -1;
  if (model_init(&index->model)) return index;
  trace_index_destroy(index);
  return NULL;
}

struct trace_index *trace_index_told(struct builder **builder) {
  struct trace_index *index = create_empty();
  if (!index) return NULL;
  index->finished = true;
  *builder = &index->builder;
  return index;
}

struct trace_index *trace_index_create(const char *directory) {
  struct trace_index *index = create_empty();
  if (!index) return NULL;
  struct trace_reader *reader = &index->builder.reader;
  bool readable = trace_reader_init(reader, directory);
  stream_init(&index->data, reader->directory, "data");
  if (readable)
    start(index);
  else
    finish(index, reader->error);
  return index;
}

void trace_index_destroy(struct trace_index *index) {
  if (!index) return;
  index->cancelled = true;
  if (index->has_thread) pthread_join(index->thread, NULL);
  trace_reader_deinit(&index->builder.reader);
  files_deinit(&index->builder.files);
  stream_deinit(&index->data);
  model_deinit(&index->model);
  pthread_cond_destroy(&index->progress);
  pthread_mutex_destroy(&index->lock);
  pthread_mutex_destroy(&index->turnstile);
  free(index);
}

static enum index_state state_of(const struct trace_index *index, uint64_t event) {
  if (index->indexed && index->indexed >= event) return INDEX_READY;
  if (!index->finished) return INDEX_BUSY;
  return index->error[0] ? INDEX_FAILED : INDEX_READY;
}

enum index_state trace_index_wait(struct trace_index *index, uint64_t event, int milliseconds) {
  struct timespec deadline;
  clock_gettime(CLOCK_MONOTONIC, &deadline);
  int64_t nanoseconds = deadline.tv_nsec + (int64_t)milliseconds * 1000000;
  deadline.tv_sec += nanoseconds / 1000000000;
  deadline.tv_nsec = nanoseconds % 1000000000;
  lock(index);
  index->awaited = event ? event : 1;
  while (milliseconds > 0 && state_of(index, event) == INDEX_BUSY)
    if (pthread_cond_clockwait(&index->progress, &index->lock, CLOCK_MONOTONIC, &deadline)) break;
  enum index_state state = state_of(index, event);
  unlock(index);
  return state;
}

const char *trace_index_error(const struct trace_index *index) { return index->error; }

/* Takes the lock. */
static struct question ask(struct trace_index *index, int32_t tid, uint64_t event) {
  lock(index);
  return (struct question){&index->model, &index->data, tid, event};
}

bool trace_index_mapping(struct trace_index *index, int32_t tid, uint64_t event, uint64_t address,
                         struct mapping *mapping) {
  struct question question = ask(index, tid, event);
  bool found = query_mapping(&question, address, mapping);
  unlock(index);
  return found;
}

static bool find_stretch(struct trace_index *index, int32_t tid, uint64_t event, struct cell cell,
                         bool nonzero, struct stretch *stretch) {
  struct question question = ask(index, tid, event);
  bool found = query_stretch(&question, cell, nonzero, stretch);
  unlock(index);
  return found;
}

bool trace_index_stretch(struct trace_index *index, int32_t tid, uint64_t event, struct cell cell,
                         struct stretch *stretch) {
  return find_stretch(index, tid, event, cell, false, stretch);
}

bool trace_index_stretch_nonzero(struct trace_index *index, int32_t tid, uint64_t event,
                                 struct cell cell, struct stretch *stretch) {
  return find_stretch(index, tid, event, cell, true, stretch);
}

const char *trace_index_buffered_call(struct trace_index *index, int32_t tid, uint64_t event,
                                      uint64_t address) {
  struct question question = ask(index, tid, event);
  const char *name = query_buffered_call(&question, address);
  unlock(index);
  return name;
}

static struct event event_at(struct trace_index *index, uint64_t event) {
  lock(index);
  struct event found = query_event(&index->model, event);
  unlock(index);
  return found;
}

double trace_index_seconds(struct trace_index *index, uint64_t event) {
  return event_at(index, event).seconds;
}

struct event_summary trace_index_event(struct trace_index *index, uint64_t event) {
  struct event found = event_at(index, event);
  return (struct event_summary){found.tid,
                                found.pc,
                                found.kind == FRAME_RETURN,
                                found.kind == FRAME_FLUSH,
                                found.prints,
                                found.instant,
                                found.signature};
}
