/* A trace does not say which file a descriptor is until it is mapped, so writes wait with the
 * descriptor until then. From then on rr watches it, and buffers no call on it. Where a write
 * cannot be placed, the file's history is dropped: "mapped from a file" is never a wrong answer. */
#include "trace/files.h"

#include "trace/space.h"

enum { MAX_PENDING_WRITES = 1 << 20 };

/* These are the same on every architecture that rr records. */
enum {
  OPEN_ACCESS = 3,
  OPEN_TRUNCATE = 01000,
  OPEN_APPEND = 02000,
  FCNTL_DUP = 0,
  FCNTL_SET_FLAGS = 4,
  FCNTL_DUP_CLOEXEC = 1030,
  FALLOCATE_ZEROES = 0x02 | 0x10, /* PUNCH_HOLE, ZERO_RANGE */
  FALLOCATE_SHIFTS = 0x08 | 0x20, /* COLLAPSE_RANGE, INSERT_RANGE */
  WRITE_APPENDS = 0x10,
  CLOSE_RANGE_CLOEXEC_ONLY = 4,
  UNSHARE_FILES = 0x400,
};

struct open_file {
  struct object *object; /* Once it is known. */
  struct space *memory;  /* Of /proc/PID/mem. */
  uint32_t opened_at;
  int64_t position; /* -1 if unknown. */
  bool appends, is_memfd, incomplete;
  VECTOR(struct journal_entry) pending;
};

struct descriptor {
  int32_t fd;
  struct open_file *file;
};

struct file_table {
  VECTOR(struct descriptor) descriptors; /* Sorted. Only those that can write. */
  /* The last events in which a call moved through, and wrote, any file that rr does not watch. */
  uint32_t hidden_seek_at, hidden_write_at;
};

void files_deinit(struct files *files) {
  for (size_t i = 0; i < files->open_files.count; i++) {
    vector_deinit(&files->open_files.items[i]->pending);
    free(files->open_files.items[i]);
  }
  for (size_t i = 0; i < files->tables.count; i++) {
    vector_deinit(&files->tables.items[i]->descriptors);
    free(files->tables.items[i]);
  }
  vector_deinit(&files->open_files);
  vector_deinit(&files->tables);
}

static struct file_table *table_of(struct files *files, struct model *model, struct task *task) {
  if (task->files) return task->files;
  struct file_table *table = calloc(1, sizeof *table);
  if (table && vector_push(&files->tables, table)) return task->files = table;
  free(table);
  model->full = true;
  return NULL;
}

static size_t slot_of(const struct file_table *table, int64_t fd) {
  size_t slot;
  vector_partition(slot, &table->descriptors, descriptor, descriptor->fd < fd);
  return slot;
}

static struct open_file *lookup(const struct file_table *table, int32_t fd) {
  size_t slot = slot_of(table, fd);
  bool found = slot < table->descriptors.count && table->descriptors.items[slot].fd == fd;
  return found ? table->descriptors.items[slot].file : NULL;
}

/* A NULL file closes it. */
static void assign(struct model *model, struct file_table *table, int32_t fd,
                   struct open_file *file) {
  size_t slot = slot_of(table, fd);
  if (slot >= table->descriptors.count || table->descriptors.items[slot].fd != fd) {
    if (!file || !model_check(model, vector_push(&table->descriptors, (struct descriptor){0})))
      return;
    struct descriptor *at = &table->descriptors.items[slot];
    memmove(at + 1, at, (table->descriptors.count - 1 - slot) * sizeof *at);
  }
  table->descriptors.items[slot] = (struct descriptor){fd, file};
}

static struct open_file *open_new(struct files *files, struct model *model,
                                  struct file_table *table, int32_t fd, int64_t position) {
  struct open_file *file = calloc(1, sizeof *file);
  if (!file || !vector_push(&files->open_files, file)) {
    free(file);
    model->full = true;
    return NULL;
  }
  *file = (struct open_file){.opened_at = model->now, .position = position};
  assign(model, table, fd, file);
  return file;
}

void files_inherit(struct files *files, struct model *model, struct task *task, struct task *from,
                   bool share) {
  struct file_table *old = table_of(files, model, from);
  task->files = share ? old : NULL;
  struct file_table *table = table_of(files, model, task);
  if (share || !old || !table) return;
  table->hidden_seek_at = old->hidden_seek_at;
  table->hidden_write_at = old->hidden_write_at;
  for (size_t i = 0; i < old->descriptors.count; i++)
    assign(model, table, old->descriptors.items[i].fd, old->descriptors.items[i].file);
}

static void change(struct files *files, struct model *model, struct open_file *file,
                   struct span span, enum content content) {
  if (file->memory) {
    if (content == CONTENT_WRITTEN) space_write(model, file->memory, span, content, 0);
  } else if (file->object) {
    /* While a file is mapped, rr itself records the writes that reach the mapping. */
    if (content != CONTENT_UNKNOWN || !file->object->mapped_bytes)
      model_note(model, &file->object->contents, span, content, 0);
  } else {
    if (!file->is_memfd) files->unknown_write_at = model->now;
    /* What has been zeroed shows as a hole when it is mapped. */
    struct journal_entry entry = {span, .event = model->now,
                                  .kind = content == CONTENT_ZEROED ? CONTENT_UNKNOWN : content};
    if (++files->pending_count > MAX_PENDING_WRITES || !vector_push(&file->pending, entry))
      file->incomplete = true;
  }
}

static void advance(struct open_file *file, int64_t size) {
  if (file->position >= 0 && __builtin_add_overflow(file->position, size, &file->position))
    file->position = -1;
}

static void write_at(struct files *files, struct model *model, struct open_file *file,
                     int64_t offset, uint64_t size) {
  if (offset >= 0)
    change(files, model, file, span_of(offset, size), CONTENT_WRITTEN);
  else if (size)
    change(files, model, file, EVERYWHERE, CONTENT_UNKNOWN);
}

/* A file offset, which on x86 takes two arguments. */
static uint64_t wide_argument(const struct trace_frame *frame, size_t narrow, size_t wide) {
  if (frame->call_arch != TRACE_X86) return frame->arguments[wide];
  return frame->arguments[narrow] | frame->arguments[narrow + 1] << 32;
}

static void apply_to_file(struct files *files, struct model *model, struct open_file *file,
                          const struct trace_frame *frame) {
  const uint64_t *arguments = frame->arguments;
  switch (frame->call->kind) {
  case CALL_READ: advance(file, frame->result); break;
  case CALL_SEEK: file->position = frame->result; break;
  case CALL_MOVE_POSITION: file->position = -1; break;
  case CALL_WRITE:
    if (file->appends || frame->write_offset >= 0) file->position = frame->write_offset;
    write_at(files, model, file, file->position, frame->result);
    advance(file, frame->result);
    break;
  case CALL_PWRITE:
  case CALL_PWRITEV2: {
    int64_t offset = (int64_t)wide_argument(frame, 3, 3);
    bool appends =
        file->appends || (frame->call->kind == CALL_PWRITEV2 && arguments[5] & WRITE_APPENDS);
    bool at_position = offset == -1; /* Only pwritev2 allows it. */
    if (at_position) offset = file->position;
    write_at(files, model, file, appends ? -1 : offset, frame->result);
    if (at_position && appends) file->position = -1;
    if (at_position) advance(file, frame->result);
    break;
  }
  case CALL_TRUNCATE:
  case CALL_TRUNCATE64: {
    bool wide = frame->call->kind == CALL_TRUNCATE64;
    struct span cut = {wide ? wide_argument(frame, 1, 1) : arguments[1], UINT64_MAX};
    change(files, model, file, cut, CONTENT_ZEROED);
    break;
  }
  case CALL_FALLOCATE: {
    struct span span = span_of(wide_argument(frame, 2, 2), wide_argument(frame, 4, 3));
    if (arguments[1] & FALLOCATE_ZEROES) change(files, model, file, span, CONTENT_ZEROED);
    if (arguments[1] & FALLOCATE_SHIFTS)
      change(files, model, file, (struct span){span.start, UINT64_MAX}, CONTENT_WRITTEN);
    break;
  }
  case CALL_FCNTL:
    if (arguments[1] == FCNTL_SET_FLAGS) file->appends = arguments[2] & OPEN_APPEND;
    break;
  default: break;
  }
}

static void apply_open(struct files *files, struct model *model, struct file_table *table,
                       int32_t fd, uint64_t flags, bool is_memfd) {
  assign(model, table, fd, NULL);
  struct open_file *file = flags & OPEN_ACCESS ? open_new(files, model, table, fd, 0) : NULL;
  if (!file) return;
  file->appends = flags & OPEN_APPEND;
  file->is_memfd = is_memfd;
  if (!is_memfd) files->unknown_open_at = model->now;
  if (flags & OPEN_TRUNCATE) files->unknown_write_at = model->now;
}

static void apply_watched(struct files *files, struct model *model, struct file_table *table,
                          const struct trace_frame *frame, const struct opened_file *opened) {
  struct task *owner = opened->memory_of ? model_find_task(model, opened->memory_of) : NULL;
  struct object *object = model_find_object(model, opened->device, opened->inode);
  if (!owner && !object) return;
  struct open_file *file = lookup(table, opened->fd);
  if (!file || file->opened_at != model->now) file = open_new(files, model, table, opened->fd, -1);
  if (!file) return;
  file->memory = owner ? owner->space : NULL;
  file->object = owner ? NULL : object;
  enum call_kind kind = frame->call->kind;
  if ((kind == CALL_OPEN || kind == CALL_OPENAT) &&
      frame->arguments[kind == CALL_OPEN ? 1 : 2] & OPEN_TRUNCATE)
    change(files, model, file, EVERYWHERE, CONTENT_ZEROED);
}

void files_apply_call(struct files *files, struct model *model, struct task *task,
                      const struct trace_frame *frame) {
  struct file_table *table = table_of(files, model, task);
  if (!table || frame->result < 0) return;
  const uint64_t *arguments = frame->arguments;
  int32_t fd = (int32_t)arguments[0], result = (int32_t)frame->result;
  struct open_file *file = lookup(table, fd);
  if (file) apply_to_file(files, model, file, frame);
  switch (frame->call->kind) {
  case CALL_OPEN: apply_open(files, model, table, result, arguments[1], false); break;
  case CALL_OPENAT: apply_open(files, model, table, result, arguments[2], false); break;
  case CALL_OPEN_OTHER: apply_open(files, model, table, result, UINT64_MAX, false); break;
  case CALL_MEMFD: apply_open(files, model, table, result, OPEN_ACCESS, true); break;
  case CALL_CLOSE: assign(model, table, fd, NULL); break;
  case CALL_CLOSE_RANGE:
    for (size_t i = slot_of(table, (uint32_t)fd); i < table->descriptors.count; i++)
      if ((uint32_t)table->descriptors.items[i].fd <= (uint32_t)arguments[1] &&
          !(arguments[2] & CLOSE_RANGE_CLOEXEC_ONLY))
        table->descriptors.items[i].file = NULL;
    break;
  case CALL_FCNTL:
    if (arguments[1] == FCNTL_DUP || arguments[1] == FCNTL_DUP_CLOEXEC)
      assign(model, table, result, file);
    break;
  case CALL_DUP: assign(model, table, result, file); break;
  case CALL_WRITE_OTHER:
    table->hidden_write_at = files->unknown_write_at = files->unknown_open_at = model->now;
    break;
  case CALL_UNSHARE:
    if (arguments[0] & UNSHARE_FILES) files_inherit(files, model, task, task, false);
    break;
  default: break;
  }
  for (size_t i = 0; i < frame->closed.count; i++)
    assign(model, table, frame->closed.items[i], NULL);
  for (size_t i = 0; i < frame->opened.count; i++)
    apply_watched(files, model, table, frame, &frame->opened.items[i]);
}

static void note_hidden(struct model *model, struct space *space, enum hidden_kind kind,
                        struct space *caller) {
  size_t count = space->hidden[kind].count;
  if (!count || space->hidden[kind].items[count - 1].event != model->now)
    model_check(model, vector_push(&space->hidden[kind], (struct hidden_call){model->now, caller}));
}

/* It went to one of the /proc/PID/mem files that are open. */
static void apply_assisted_write(struct model *model, const struct file_table *table,
                                 struct space *caller) {
  bool found = false;
  for (size_t i = 0; i < table->descriptors.count; i++) {
    const struct open_file *file = table->descriptors.items[i].file;
    if (!file || !file->memory) continue;
    note_hidden(model, file->memory, HIDDEN_PROC_MEM, caller);
    found = true;
  }
  if (!found) note_hidden(model, caller, HIDDEN_PROC_MEM, caller);
}

void files_apply_buffered_call(struct files *files, struct model *model, struct task *task,
                               const struct buffered_call *call) {
  struct file_table *table = table_of(files, model, task);
  if (!table || call->result < 0) return;
  switch (call->call->kind) {
  case CALL_MADVISE: note_hidden(model, task->space, HIDDEN_MADVISE, task->space); break;
  case CALL_READ:
    /* On a file system that can clone, a large read is made again on replay. */
    if (call->result && !call->has_output)
      note_hidden(model, task->space, HIDDEN_READ, task->space);
    table->hidden_seek_at = model->now;
    break;
  case CALL_SEEK:
  case CALL_MOVE_POSITION: table->hidden_seek_at = model->now; break;
  case CALL_WRITE:
  case CALL_PWRITE:
  case CALL_TRUNCATE:
  case CALL_WRITE_OTHER:
    if (call->assisted)
      apply_assisted_write(model, table, task->space);
    else
      table->hidden_write_at = files->unknown_write_at = model->now;
    break;
  case CALL_OPEN:
  case CALL_OPENAT:
  case CALL_OPEN_OTHER:
    files->unknown_open_at = model->now;
    assign(model, table, (int32_t)call->result, NULL);
    break;
  case CALL_DUP: assign(model, table, (int32_t)call->result, NULL); break;
  default: break;
  }
}

/* The earliest date for what is learnt late: no answer that could have been given may change. */
static uint32_t open_since(const struct object *object) {
  const struct journal *journal = &object->contents;
  uint32_t last =
      journal->entries.count ? journal->entries.items[journal->entries.count - 1].event : 0;
  return last > object->last_seen_at ? last : object->last_seen_at;
}

static void forget_contents(struct model *model, struct object *object) {
  struct journal_entry entry = {EVERYWHERE, .event = open_since(object)};
  model_check(model, journal_append(&object->contents, entry));
}

static void identify(struct files *files, struct model *model, struct task *task, int32_t fd,
                     struct object *object) {
  struct file_table *table = task && fd >= 0 ? table_of(files, model, task) : NULL;
  if (!table) return;
  struct open_file *file = lookup(table, fd);
  if (file && file->object == object) return;
  /* Another file, if the number has been closed and used again unseen. */
  if (!file || file->object || file->memory) file = open_new(files, model, table, fd, -1);
  if (!file) return;
  file->object = object;
  if (table->hidden_write_at > file->opened_at || table->hidden_seek_at > file->opened_at) {
    file->position = -1;
    file->incomplete = true;
  }
  for (size_t i = 0; i < file->pending.count && !object->mapped_bytes; i++) {
    if (file->incomplete || file->pending.items[i].event < open_since(object)) {
      forget_contents(model, object);
      break;
    }
    model_check(model, journal_append(&object->contents, file->pending.items[i]));
  }
  vector_deinit(&file->pending);
}

void files_before_mapping(struct files *files, struct model *model, struct task *task, int32_t fd,
                          const struct map_record *map, struct object *object) {
  /* While nothing mapped it, it may have been opened by name and rewritten, or been replaced by a
   * file with the same inode number. */
  if (!object->mapped_bytes && strncmp(map->name, "/memfd:", 7) != 0 &&
      files->unknown_open_at > object->last_seen_at &&
      files->unknown_write_at > object->last_seen_at)
    forget_contents(model, object);
  if (!map->through_read_only_fd) identify(files, model, task, fd, object);
  for (size_t i = 0; i < map->other_fds.count; i++) {
    int32_t tid;
    map_record_fd(map, i, &tid, &fd);
    identify(files, model, model_find_task(model, tid), fd, object);
  }
  object->last_seen_at = model->now;
}
