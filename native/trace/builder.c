#include "trace/builder.h"

#include <errno.h>
#include <stdio.h>

#include "trace/space.h"

/* These are the same on every architecture that rr records. */
enum {
  CLONE_SHARES_MEMORY = 0x100,
  CLONE_SHARES_FILES = 0x400,
  REMAP_DONTUNMAP = 4,
  ADVICE_DONTNEED = 4,
  ADVICE_REMOVE = 9,
  ADVICE_DONTFORK = 10,
  ADVICE_DOFORK = 11,
  ADVICE_WIPEONFORK = 18,
  ADVICE_KEEPONFORK = 19,
  ADVICE_DONTNEED_LOCKED = 24,
  SEGMENT_CREATE = 01000,
  IPC_SHMDT = 22,
  IPC_SHMGET = 23,
};

/* The first process has no record of its birth. */
static struct task *task_of(struct model *model, int32_t tid) {
  struct task *task = model_task(model, tid);
  if (task && !task->space) space_join(model, task, model_new_space(model, tid));
  return model->full ? NULL : task;
}

static struct space *add_clone(struct builder *builder, const struct task_record *record) {
  struct model *model = builder->model;
  struct task *parent = task_of(model, record->parent), *child = model_task(model, record->tid);
  if (!parent || !child) return NULL;
  struct space *space = parent->space;
  if (!(record->clone_flags & CLONE_SHARES_MEMORY)) {
    if (!(space = model_new_space(model, record->tid))) return NULL;
    space_fork(model, space, parent->space, record->parent);
  }
  space_join(model, child, space);
  files_inherit(&builder->files, model, child, parent, record->clone_flags & CLONE_SHARES_FILES);
  return space;
}

/* Gives the space of a task that the frame made, which is where its mappings go, or NULL. */
static struct space *add_tasks(struct builder *builder, bool *exec) {
  struct model *model = builder->model;
  struct space *newest = NULL;
  struct task_record record;
  while (!model->full && trace_reader_next_task(&builder->reader, &record)) {
    if (record.change == TASK_CLONE) {
      newest = add_clone(builder, &record);
      continue;
    }
    struct task *task = model_task(model, record.tid);
    if (!task) break;
    if (record.change == TASK_EXEC) {
      *exec = true;
      space_join(model, task, newest = model_new_space(model, record.tid));
      files_inherit(&builder->files, model, task, task, false);
    } else {
      space_join(model, task, NULL);
    }
  }
  return newest;
}

/* rr keeps the record of a buffered mprotect that failed for this reason. */
static bool has_gap(const struct space *space, struct span span) {
  JOURNAL_FOR_EACH_RUN (run, &space->maps, span)
    if (run.data == UNMAPPED) return true;
  return false;
}

/* One that failed may have got part of the way, so it can only make more pages count as writable.
 */
static void protect(struct builder *builder, struct space *space, struct span span, uint64_t prot,
                    bool failed) {
  span = builder_pages(builder, span.start, span_size(span));
  if (!failed)
    space_change_flags(builder->model, space, span, MAPPING_PROTECTION, prot & MAPPING_PROTECTION);
  else if (prot & MAPPING_WRITE)
    space_change_flags(builder->model, space, span, 0, MAPPING_WRITE);
}

static void add_buffer(struct builder *builder, struct task *task,
                       const struct memory_write *write) {
  struct model *model = builder->model;
  struct trace_reader *reader = &builder->reader;
  struct flush flush = {write->position, span_size(write->span), reader->buffer_header_size,
                        reader->frame.arch};
  if (model_check(model, vector_push(&model->flushes, flush)))
    space_write(model, task->space, write->span, CONTENT_FLUSH, model->flushes.count - 1);
  for (struct buffered_call call = {0}; flush_next_call(&flush, &reader->data, &call);)
    files_apply_buffered_call(&builder->files, model, task, &call);
}

static bool is_buffer(const struct model *model, const struct space *space, uint64_t address) {
  const struct backing *backing = &model->backings.items[space_mapping(space, address).data];
  return backing_is_syscall_buffer(backing) && address + backing->delta == 0;
}

/* The calls are made somewhere during the flush's event, so what any of them allows holds from its
 * start. That is also when replay fills the buffer. */
static void add_flush(struct builder *builder, struct task *task) {
  struct model *model = builder->model;
  struct trace_frame *frame = &builder->reader.frame;
  model->early = true;
  for (size_t i = 0; i < frame->writes.count; i++) {
    struct memory_write *write = &frame->writes.items[i];
    if (!is_buffer(model, task->space, write->span.start)) continue;
    add_buffer(builder, task, write);
    write->span.end = write->span.start;
  }
  const struct protection *calls = frame->protections.items;
  for (size_t i = 0; i < frame->protections.count; i++)
    protect(builder, task->space, calls[i].span, calls[i].prot, true);
  model->early = false;
  for (size_t i = 0; i < frame->protections.count; i++)
    protect(builder, task->space, calls[i].span, calls[i].prot,
            span_size(calls[i].span) > builder->reader.page_size &&
                has_gap(task->space, calls[i].span));
}

/* Pages that it adds come as a mapping of their own. */
static void remap(struct builder *builder, struct space *space, const struct trace_frame *frame) {
  struct model *model = builder->model;
  struct span old = builder_pages(builder, frame->arguments[0], frame->arguments[1]);
  struct span kept = span_overlap(old, builder_pages(builder, old.start, frame->arguments[2]));
  if ((uint64_t)frame->result == old.start) {
    space_map(model, space, (struct span){kept.end, old.end}, UNMAPPED, 0);
    return;
  }
  space_duplicate(model, space, kept, frame->result);
  if (frame->arguments[3] & REMAP_DONTUNMAP)
    space_discard(model, space, old);
  else
    space_map(model, space, old, UNMAPPED, 0);
}

/* rr makes MADV_FREE fail, as its effect could not be replayed. */
static void advise(struct model *model, struct space *space, struct span span, uint64_t advice) {
  switch (advice) {
  case ADVICE_DONTNEED:
  case ADVICE_DONTNEED_LOCKED: space_discard(model, space, span); break;
  case ADVICE_REMOVE: space_write(model, space, span, CONTENT_ZEROED, 0); break;
  case ADVICE_DONTFORK: space_change_flags(model, space, span, 0, MAPPING_DONTFORK); break;
  case ADVICE_DOFORK: space_change_flags(model, space, span, MAPPING_DONTFORK, 0); break;
  case ADVICE_WIPEONFORK: space_change_flags(model, space, span, 0, MAPPING_WIPEONFORK); break;
  case ADVICE_KEEPONFORK: space_change_flags(model, space, span, MAPPING_WIPEONFORK, 0); break;
  default: break;
  }
}

static void detach_segment(struct model *model, struct space *space, uint64_t address) {
  uint64_t backing = space_mapping(space, address).data;
  if (!model->backings.items[backing].shared) return;
  JOURNAL_FOR_EACH_RUN (run, &space->maps, ((struct span){address, UINT64_MAX}))
    if (run.data == backing) space_map(model, space, run.span, UNMAPPED, 0);
}

/* x86 can make its System V calls through ipc(), whose first argument says which. */
static enum call_kind kind_of(const struct trace_frame *frame) {
  if (frame->call->kind != CALL_IPC) return frame->call->kind;
  switch (frame->arguments[0] & 0xffff) {
  case IPC_SHMDT: return CALL_SHMDT;
  case IPC_SHMGET: return CALL_SHMGET;
  default: return CALL_OTHER;
  }
}

static void add_call(struct builder *builder, struct space *space,
                     const struct trace_frame *frame) {
  struct model *model = builder->model;
  const uint64_t *arguments = frame->arguments;
  struct span span = builder_pages(builder, arguments[0], arguments[1]);
  bool ok = frame->result >= 0, partly = frame->result == -ENOMEM;
  bool through_ipc = frame->call->kind == CALL_IPC;
  switch (kind_of(frame)) {
  case CALL_MPROTECT:
    if (ok || partly || frame->result == -EACCES) protect(builder, space, span, arguments[2], !ok);
    break;
  case CALL_MUNMAP:
    if (ok) space_map(model, space, span, UNMAPPED, 0);
    break;
  case CALL_MREMAP:
    if (ok) remap(builder, space, frame);
    break;
  case CALL_MADVISE:
    for (size_t i = 0; i < frame->advised.count; i++)
      advise(model, space, frame->advised.items[i], arguments[2]);
    if (ok || (partly && !frame->advised.count)) advise(model, space, span, arguments[2]);
    break;
  case CALL_SHMDT:
    if (ok) detach_segment(model, space, arguments[through_ipc ? 4 : 0]);
    break;
  case CALL_SHMGET:
    if (ok && (!arguments[through_ipc] || arguments[through_ipc + 2] & SEGMENT_CREATE))
      builder_add_segment(builder, frame->result);
    break;
  default: break;
  }
}

/* rr records more than a signal frame, so as to be sure of all of it. The frame really ends at the
 * stack that it interrupted, less the red zone, or at the top of the alternate stack. */
static struct span signal_frame(struct builder *builder, const struct task *task,
                                const struct memory_write *write) {
  /* Where the frame has its uc_stack: a pointer, flags and a size, a word each. */
  static const struct {
    uint8_t word, uc_stack, red_zone;
  } layouts[] = {
      [TRACE_X86] = {4, 152, 0}, [TRACE_X86_64] = {8, 24, 128}, [TRACE_AARCH64] = {8, 144, 0}};
  enum trace_arch arch = builder->reader.frame.arch;
  struct span span = write->span;
  if (span_holds(span, task->sp - layouts[arch].red_zone))
    span.end = task->sp - layouts[arch].red_zone;
  uint8_t bytes[168];
  if (span_size(span) < sizeof bytes ||
      !trace_reader_data(&builder->reader, write, bytes, sizeof bytes))
    return span;
  size_t word = layouts[arch].word;
  const uint8_t *fields = bytes + layouts[arch].uc_stack;
  struct span stack = span_of(little_endian(fields, word), little_endian(fields + 2 * word, word));
  return span_holds(stack, span.start) ? span_overlap(span, stack) : span;
}

static void add_writes(struct builder *builder, const struct task *task,
                       const struct trace_frame *frame) {
  for (size_t i = 0; i < frame->writes.count; i++) {
    const struct memory_write *write = &frame->writes.items[i];
    struct task *target = model_find_task(builder->model, write->tid);
    if (!target || !target->space) continue;
    /* rr records the zeros that MADV_WIPEONFORK gives a child. */
    if (target->space != task->space && !target->space->runs.count &&
        space_mapping(target->space, write->span.start).kind & MAPPING_WIPEONFORK)
      continue;
    bool is_frame = frame->kind == FRAME_HANDLER && write->span.start == frame->sp;
    space_write(builder->model, target->space,
                is_frame ? signal_frame(builder, task, write) : write->span, CONTENT_WRITTEN, 0);
  }
}

static void add_event(struct builder *builder, struct space *space,
                      const struct trace_frame *frame) {
  struct model *model = builder->model;
  if (frame->event == 1) builder->first_seconds = frame->seconds;
  double seconds = frame->seconds - builder->first_seconds;
  bool prints = frame->kind == FRAME_RETURN && frame->call && frame->call->kind == CALL_WRITE &&
                (frame->arguments[0] == 1 || frame->arguments[0] == 2);
  struct event event = {frame->pc,
                        frame->call,
                        seconds > 0 && seconds < 1e9 ? (float)seconds : 0,
                        frame->tid,
                        frame->kind,
                        prints,
                        frame->instant,
                        frame->result + frame->arguments[1]};
  model_check(model, vector_push(&model->events, event));
  if (space->runs.count && space->runs.items[space->runs.count - 1].end == frame->event)
    space->runs.items[space->runs.count - 1].end++;
  else
    model_check(model, vector_push(&space->runs, span_of(frame->event, 1)));
}

static void add_frame(struct builder *builder, struct task *task, struct trace_frame *frame) {
  add_event(builder, task->space, frame);
  if (frame->kind == FRAME_FLUSH) add_flush(builder, task);
  bool exec = false;
  struct space *born = add_tasks(builder, &exec);
  if (frame->kind == FRAME_RETURN) {
    add_call(builder, task->space, frame);
    files_apply_call(&builder->files, builder->model, task, frame);
  }
  builder_add_maps(builder, task, born ? born : task->space, exec);
  /* Here rr records what was mapped, and its own patches to that; the kernel wrote nothing. */
  if (!exec && !(frame->call && frame->call->kind == CALL_MMAP)) add_writes(builder, task, frame);
  if (frame->sp) task->sp = frame->sp;
}

void builder_add_told(struct builder *builder, struct map_record *map) {
  struct trace_frame *frame = &builder->reader.frame;
  builder->model->now = frame->event;
  struct task *task = task_of(builder->model, frame->tid);
  if (!task) return;
  add_event(builder, task->space, frame);
  add_call(builder, task->space, frame);
  files_apply_call(&builder->files, builder->model, task, frame);
  if (map) builder_add_map(builder, task, task->space, map);
  add_writes(builder, task, frame);
}

bool builder_add_frame(struct builder *builder) {
  struct trace_reader *reader = &builder->reader;
  builder->model->now = reader->frame.event;
  struct task *task = task_of(builder->model, reader->frame.tid);
  if (task) add_frame(builder, task, &reader->frame);
  if (builder->model->full)
    snprintf(reader->error, sizeof reader->error, "the trace is too large to index");
  else if (reader->data.damaged)
    snprintf(reader->error, sizeof reader->error, "the trace's data file is damaged");
  return !reader->error[0];
}
