/* ask TRACE: for each line "TID EVENT ADDRESS NONZERO" of stdin, prints the byte's mapping and its
 * stretches, newest first and through any moves, as one line of JSON. */
#include <inttypes.h>
#include <stdio.h>

#include "trace/index.h"

static void text(const char *key, const char *value) {
  printf(value ? "\"%s\": \"%s\", " : "\"%s\": null, ", key, value);
}

static void number(const char *key, uint64_t value) { printf("\"%s\": %" PRIu64 ", ", key, value); }

static void print_stretch(const struct stretch *stretch, uint64_t end) {
  static const char *const changes[] = {"views", "zeroed", "file", "moved", "written", "forked"};
  printf("{");
  text("change", changes[stretch->change]);
  number("begin", stretch->begin);
  number("end", end);
  number("below", stretch->below);
  number("above", stretch->above);
  number("foreign_pid", stretch->foreign_pid);
  number("tid", stretch->tid);
  number("pc", stretch->pc);
  number("buffered", stretch->buffered);
  number("file_offset", stretch->file_offset);
  number("backing", stretch->backing.object);
  text("syscall", stretch->syscall);
  text("writer", stretch->writer);
  text("hidden", stretch->hidden_syscall);
  text("file", stretch->file);
  printf("\"views\": [");
  for (unsigned i = 0; i < stretch->view_count; i++)
    printf("%s%" PRIu64, i ? ", " : "", stretch->views[i]);
  printf("]}");
}

static void answer(struct trace_index *index, int32_t tid, uint64_t event, uint64_t address,
                   bool nonzero) {
  struct mapping mapping;
  if (!trace_index_mapping(index, tid, event, address, &mapping)) {
    puts("null");
    return;
  }
  printf("{");
  number("start", mapping.start);
  number("end", mapping.end);
  number("writable", mapping.writable);
  number("thread", trace_index_event(index, event).tid);
  number("microseconds", (uint64_t)(trace_index_seconds(index, event) * 1e6));
  text("file", mapping.file);
  text("buffered_call", trace_index_buffered_call(index, tid, event, address));
  printf("\"stretches\": [");
  struct stretch stretch;
  struct cell cell = mapping.cell;
  for (const char *comma = ""; (nonzero ? trace_index_stretch_nonzero
                                        : trace_index_stretch)(index, tid, event, cell, &stretch);
       comma = ", ") {
    printf("%s", comma);
    print_stretch(&stretch, event);
    if (stretch.change == CHANGE_MOVED)
      cell.offset = stretch.source;
    else if (stretch.change != CHANGE_VIEWS)
      break;
    event = stretch.begin;
  }
  puts("]}");
}

int main(int argc, char **argv) {
  struct trace_index *index = argc == 2 ? trace_index_create(argv[1]) : NULL;
  if (!index) return 2;
  int32_t tid;
  uint64_t event, address;
  int nonzero;
  enum index_state state = INDEX_READY;
  while (scanf("%" SCNd32 "%" SCNu64 "%" SCNu64 "%d", &tid, &event, &address, &nonzero) == 4) {
    while ((state = trace_index_wait(index, event, 10)) == INDEX_BUSY) continue;
    if (state == INDEX_FAILED) break;
    answer(index, tid, event, address, nonzero);
  }
  if (state == INDEX_FAILED) fprintf(stderr, "%s\n", trace_index_error(index));
  trace_index_destroy(index);
  return state == INDEX_FAILED ? 3 : 0;
}
