/* Offsets are those that Cap'n Proto gives the fields of rr's schema, rr_trace.capnp. It only ever
 * gains fields, so they hold from rr 5.6 on, and for rr.soft. */
#include "trace/reader.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "regular_file.h"

#define TRACE_VERSION "85\n"
enum { NEWEST_COMPATIBILITY_VERSION = 3, MAX_HEADER_SIZE = 1 << 20 };

/* The cases of a frame's `event`, and of a system call's `extra`. */
enum {
  EVENT_PATCH_SYSCALL = 1,
  EVENT_SIGNAL_HANDLER = 8,
  EVENT_FLUSH = 10,
  EVENT_SYSCALL = 11,
  EVENT_PATCH_AFTER_SYSCALL = 12,
  EVENT_OVERLAY_PROTECT = 15, /* rr.soft instruments code. Only PROT_EXEC changes. */
};
enum { EXTRA_WRITE_OFFSET = 1, EXTRA_CLOSED = 2, EXTRA_OPENED = 3, EXTRA_ADVISED = 5 };
enum { STATE_EXITING = 2, PROTECTION_SIZE = 24 };

__attribute__((format(printf, 2, 3))) static bool fail(struct trace_reader *reader,
                                                       const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!reader->error[0]) vsnprintf(reader->error, sizeof reader->error, format, arguments);
  va_end(arguments);
  return false;
}

static bool damaged(struct trace_reader *reader, const char *file) {
  return fail(reader, "the trace's %s file is damaged at event %u", file, reader->frame.event);
}

static bool parse_header(struct trace_reader *reader, const uint8_t *bytes, size_t size) {
  size_t line = strlen(TRACE_VERSION);
  if (size < line || memcmp(bytes, TRACE_VERSION, line) != 0)
    return fail(reader, "the trace's format is not version 85, which is the one known");
  struct stream rest = {.fd = -1, .next = bytes + line, .end = bytes + size};
  struct record header;
  if (!message_read(&reader->message, &rest, &header)) return damaged(reader, "version");
  if (record_number(&header, 6, 2) != 0 ||
      record_number(&header, 48, 4) > NEWEST_COMPATIBILITY_VERSION)
    return fail(reader, "the trace needs features of an rr newer than those known");
  /* A field is stored XORed with its default. */
  reader->page_size = record_number(&header, 52, 4) ^ 4096;
  reader->buffer_header_size = record_number(&header, 64, 4) ^ 30;
  return __builtin_popcount(reader->page_size) == 1 || damaged(reader, "version");
}

static bool cannot_read(struct trace_reader *reader, const char *what) {
  return fail(reader, "the trace's %s cannot be read: %m", what);
}

static bool read_header(struct trace_reader *reader) {
  int fd = open_regular(reader->directory, "version");
  if (fd < 0) return cannot_read(reader, "version file");
  uint8_t *bytes = malloc(MAX_HEADER_SIZE);
  ssize_t size = bytes ? read(fd, bytes, MAX_HEADER_SIZE) : -1;
  bool ok = size < 0 ? cannot_read(reader, "version file") : parse_header(reader, bytes, size);
  free(bytes);
  close(fd);
  return ok;
}

bool trace_reader_init(struct trace_reader *reader, const char *directory) {
  *reader = TRACE_READER_CLOSED;
  int fd = reader->directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return cannot_read(reader, "directory");
  return read_header(reader) &&
         (stream_init(&reader->events, fd, "events") || cannot_read(reader, "events file")) &&
         (stream_init(&reader->data, fd, "data") || cannot_read(reader, "data file")) &&
         (stream_init(&reader->tasks.stream, fd, "tasks") || cannot_read(reader, "tasks file")) &&
         (stream_init(&reader->maps.stream, fd, "mmaps") || cannot_read(reader, "mmaps file"));
}

void trace_reader_deinit(struct trace_reader *reader) {
  if (reader->directory >= 0) close(reader->directory);
  stream_deinit(&reader->events);
  stream_deinit(&reader->data);
  stream_deinit(&reader->tasks.stream);
  stream_deinit(&reader->maps.stream);
  message_deinit(&reader->tasks.message);
  message_deinit(&reader->maps.message);
  message_deinit(&reader->message);
  vector_deinit(&reader->frame.writes);
  vector_deinit(&reader->frame.protections);
  vector_deinit(&reader->frame.advised);
  vector_deinit(&reader->frame.opened);
  vector_deinit(&reader->frame.closed);
}

/* Which register is which, in the order that ptrace gives them. */
struct register_layout {
  uint8_t size, pc, sp, result, number, arguments[6];
};

static const struct register_layout layouts[] = {
    [TRACE_X86] = {4, 12, 15, 6, 11, {0, 1, 2, 3, 4, 5}},
    [TRACE_X86_64] = {8, 16, 19, 10, 15, {14, 13, 12, 7, 9, 8}},
    /* The result takes the first argument's place, so rr appends that, and the number. */
    [TRACE_AARCH64] = {8, 32, 31, 0, 35, {34, 1, 2, 3, 4, 5}},
};
/* A 64-bit process can make 32-bit system calls. */
static const struct register_layout int80_layout = {8, 16, 19, 10, 15, {5, 11, 12, 13, 14, 4}};

static uint64_t register_value(const struct record *registers, const struct register_layout *layout,
                               size_t index) {
  return record_number(registers, index * layout->size, layout->size);
}

static void read_call(struct trace_frame *frame, const struct record *root,
                      const struct record *registers) {
  bool narrow = frame->call_arch == TRACE_X86;
  const struct register_layout *layout =
      narrow && frame->arch == TRACE_X86_64 ? &int80_layout : &layouts[frame->arch];
  frame->call = system_call_find(frame->call_arch, (int32_t)record_number(root, 28, 4));
  /* rr gives this number to any call that a signal interrupted. */
  if (frame->call->kind == CALL_RESTART)
    frame->call = system_call_find(frame->call_arch,
                                   (int32_t)register_value(registers, layout, layout->number));
  uint64_t mask = narrow ? UINT32_MAX : UINT64_MAX;
  for (size_t i = 0; i < COUNT_OF(frame->arguments); i++)
    frame->arguments[i] = register_value(registers, layout, layout->arguments[i]) & mask;
  uint64_t result = register_value(registers, layout, layout->result) & mask;
  frame->result = (int64_t)(result > mask - 4095 ? result | ~mask : result);
}

static void copy_text(char text[PATH_MAX], struct record bytes) {
  size_t size = bytes.data_size < PATH_MAX ? bytes.data_size : PATH_MAX - 1;
  if (size) memcpy(text, bytes.data, size);
  text[size] = 0;
}

/* The N of /proc/N/mem or /proc/PID/task/N/mem, else 0. */
static int32_t memory_owner(struct record path) {
  char text[PATH_MAX], *end;
  copy_text(text, path);
  if (strncmp(text, "/proc/", 6) != 0) return 0;
  long tid = strtol(text + 6, &end, 10);
  if (strncmp(end, "/task/", 6) == 0) tid = strtol(end + 6, &end, 10);
  return strcmp(end, "/mem") == 0 ? (int32_t)tid : 0;
}

static bool read_extra(struct trace_frame *frame, const struct record *root) {
  uint64_t extra = record_number(root, 34, 2);
  if (extra == EXTRA_WRITE_OFFSET) frame->write_offset = (int64_t)record_number(root, 40, 8);
  if (extra != EXTRA_CLOSED && extra != EXTRA_OPENED && extra != EXTRA_ADVISED) return true;
  struct list list = record_list(root, 3);
  bool ok = true;
  for (size_t i = 0; ok && i < list.count; i++) {
    struct record item = list_item(&list, i);
    int32_t fd = (int32_t)record_number(&item, 0, 4);
    if (extra == EXTRA_CLOSED)
      ok = vector_push(&frame->closed, fd);
    else if (extra == EXTRA_OPENED)
      ok =
          vector_push(&frame->opened, (struct opened_file){fd, memory_owner(record_bytes(&item, 0)),
                                                           record_number(&item, 8, 8),
                                                           record_number(&item, 16, 8)});
    else
      ok = vector_push(&frame->advised,
                       (struct span){record_number(&item, 0, 8), record_number(&item, 8, 8)});
  }
  return ok;
}

static bool read_protections(struct trace_frame *frame, struct record bytes) {
  for (size_t at = 0; at + PROTECTION_SIZE <= bytes.data_size; at += PROTECTION_SIZE) {
    struct span span = span_of(record_number(&bytes, at, 8), record_number(&bytes, at + 8, 8));
    if (!vector_push(&frame->protections,
                     (struct protection){span, record_number(&bytes, at + 16, 4)}))
      return false;
  }
  return true;
}

struct span memory_write_hole(const struct memory_write *write, size_t index) {
  struct record hole = list_item(&write->holes, index);
  return span_of(write->span.start + record_number(&hole, 0, 8), record_number(&hole, 8, 8));
}

static bool read_writes(struct trace_reader *reader, struct list list) {
  size_t holes = 0;
  for (size_t i = 0; i < list.count; i++) {
    struct record item = list_item(&list, i);
    uint64_t size = record_number(&item, 16, 8);
    struct memory_write write = {(int32_t)record_number(&item, 0, 4),
                                 span_of(record_number(&item, 8, 8), size), reader->data_position,
                                 record_list(&item, 0)};
    /* More than could fit means that the lists overlap, which would take quadratic time. */
    if ((holes += write.holes.count) > reader->message.words.capacity) return false;
    for (size_t j = 0; j < write.holes.count; j++) size -= span_size(memory_write_hole(&write, j));
    reader->data_position += size;
    if (!vector_push(&reader->frame.writes, write)) return false;
  }
  return true;
}

static enum frame_kind kind_of(uint64_t event, const struct record *root) {
  if (event == EVENT_SYSCALL)
    return record_number(root, 26, 2) == STATE_EXITING ? FRAME_RETURN : FRAME_ENTRY;
  if (event == EVENT_FLUSH) return FRAME_FLUSH;
  if (event == EVENT_SIGNAL_HANDLER) return FRAME_HANDLER;
  return event == EVENT_PATCH_SYSCALL || event >= EVENT_PATCH_AFTER_SYSCALL ? FRAME_PATCH
                                                                            : FRAME_OTHER;
}

bool trace_reader_next_frame(struct trace_reader *reader) {
  struct trace_frame *frame = &reader->frame;
  if (reader->error[0]) return false;
  if (!stream_has_more(&reader->events)) return reader->events.damaged && damaged(reader, "events");
  if (++frame->event == UINT32_MAX) return fail(reader, "the trace has too many events");
  struct record root;
  if (!message_read(&reader->message, &reader->events, &root)) return damaged(reader, "events");

  uint64_t event = record_number(&root, 6, 2), seconds = record_number(&root, 16, 8);
  frame->tid = (int32_t)record_number(&root, 0, 4);
  frame->arch = record_number(&root, 4, 2);
  frame->call_arch = event == EVENT_SYSCALL ? record_number(&root, 24, 2) : frame->arch;
  if (event > EVENT_OVERLAY_PROTECT || frame->arch >= TRACE_ARCH_COUNT ||
      frame->call_arch >= TRACE_ARCH_COUNT)
    return fail(reader, "event %u of the trace is of a kind that is not known", frame->event);
  /* rr.soft spends far longer instrumenting code as it records than a replay does. */
  double clock;
  memcpy(&clock, &seconds, sizeof clock);
  frame->instant = event == EVENT_OVERLAY_PROTECT;
  if (frame->instant)
    reader->uncounted_seconds = clock - frame->seconds;
  else
    frame->seconds = clock - reader->uncounted_seconds;
  frame->kind = kind_of(event, &root);
  frame->call = NULL;
  frame->write_offset = -1;
  frame->writes.count = frame->protections.count = 0;
  frame->advised.count = frame->opened.count = frame->closed.count = 0;

  struct record holder = record_child(&root, 1), registers = record_bytes(&holder, 0);
  const struct register_layout *layout = &layouts[frame->arch];
  frame->pc = register_value(&registers, layout, layout->pc);
  frame->sp = register_value(&registers, layout, layout->sp);
  if (event == EVENT_SYSCALL) read_call(frame, &root, &registers);
  return (read_writes(reader, record_list(&root, 0)) &&
          (event != EVENT_SYSCALL || read_extra(frame, &root)) &&
          (event != EVENT_FLUSH || read_protections(frame, record_bytes(&root, 3))) &&
          !reader->message.damaged) ||
         damaged(reader, "events");
}

static const struct record *next_due(struct trace_reader *reader, struct side_stream *side,
                                     const char *file) {
  if (!side->has_ahead) {
    bool more = stream_has_more(&side->stream);
    side->has_ahead =
        more && !side->message.damaged && message_read(&side->message, &side->stream, &side->ahead);
    if (side->has_ahead != more || side->stream.damaged) damaged(reader, file);
  }
  if (!side->has_ahead || record_number(&side->ahead, 0, 8) > reader->frame.event) return NULL;
  side->has_ahead = false;
  return &side->ahead;
}

bool trace_reader_next_task(struct trace_reader *reader, struct task_record *task) {
  const struct record *record = next_due(reader, &reader->tasks, "tasks");
  if (!record) return false;
  *task = (struct task_record){record_number(record, 24, 2), (int32_t)record_number(record, 8, 4),
                               (int32_t)record_number(record, 12, 4), record_number(record, 16, 4)};
  return task->change <= TASK_DETACH || damaged(reader, "tasks");
}

bool trace_reader_next_map(struct trace_reader *reader, struct map_record *map) {
  const struct record *record = next_due(reader, &reader->maps, "mmaps");
  if (!record) return false;
  map->span = (struct span){record_number(record, 8, 8), record_number(record, 16, 8)};
  map->device = record_number(record, 24, 8);
  map->inode = record_number(record, 32, 8);
  map->prot = record_number(record, 40, 4);
  map->flags = record_number(record, 44, 4);
  map->offset = record_number(record, 48, 8);
  map->starts_zeroed = record_number(record, 68, 2) == 0;
  map->through_read_only_fd = record_number(record, 70, 1) & 1;
  map->file_size = record_number(record, 72, 8);
  copy_text(map->name, record_bytes(record, 0));
  copy_text(map->copy, record_bytes(record, 1));
  map->other_fds = record_list(record, 2);
  return (!reader->maps.message.damaged && map->span.start <= map->span.end) ||
         damaged(reader, "mmaps");
}

void map_record_fd(const struct map_record *map, size_t index, int32_t *tid, int32_t *fd) {
  struct record item = list_item(&map->other_fds, index);
  *tid = (int32_t)record_number(&item, 0, 4);
  *fd = (int32_t)record_number(&item, 4, 4);
}

bool trace_reader_data(struct trace_reader *reader, const struct memory_write *write, void *buffer,
                       size_t size) {
  return (stream_seek(&reader->data, write->position) &&
          stream_read(&reader->data, buffer, size)) ||
         damaged(reader, "data");
}
