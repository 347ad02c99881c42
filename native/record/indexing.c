#include "record/indexing.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/mman.h>

#include "trace/builder.h"
#include "trace/space.h"

enum { ANY_ACCESS = PROT_READ | PROT_WRITE | PROT_EXEC };

/* Files that are known by name at the end, and the rest. */
enum { NAMED_DEVICE, OPENING_DEVICE, ANONYMOUS_DEVICE };

struct indexer {
  const struct log *log;
  struct calls calls;
  struct builder *builder;
  struct trace_frame *frame;
  uint64_t program_break; /* 0 until a call has shown it. */
  struct map_record map;
};

static struct space *space_of(const struct indexer *indexer) {
  return indexer->builder->model->spaces.items[0];
}

static void add_frame(struct indexer *indexer, bool with_map) {
  builder_add_told(indexer->builder, with_map ? &indexer->map : NULL);
  indexer->frame->writes.count = indexer->frame->opened.count = 0;
}

/* Only those events are kept that the index can be asked about. */
static void skip_to(struct indexer *indexer, uint32_t event) {
  struct model *model = indexer->builder->model;
  while (!model->full && model->events.count + 1 < event)
    model_check(model, vector_push(&model->events, (struct event){.tid = indexer->frame->tid}));
  indexer->frame->event = event;
}

static void set_map(struct indexer *indexer, struct span span, uint64_t offset, uint32_t flags,
                    const char *name) {
  struct map_record *map = &indexer->map;
  map->span = builder_pages(indexer->builder, span.start, span_size(span));
  map->offset = offset;
  map->prot = ANY_ACCESS;
  map->flags = flags;
  map->file_size = UINT64_MAX;
  snprintf(map->name, sizeof map->name, "%s", name);
}

static struct opened_file describe(const struct indexer *indexer, int32_t fd, size_t number) {
  const struct opening *opening = &indexer->calls.openings.items[number - 1];
  bool is_memory = opening->path && !fnmatch("/proc/*/mem", opening->path, 0);
  return (struct opened_file){fd, is_memory ? indexer->frame->tid : 0,
                              opening->identity ? NAMED_DEVICE : OPENING_DEVICE,
                              opening->identity ? opening->identity : number};
}

static void add_opened(struct indexer *indexer, int32_t fd, size_t opening) {
  model_check(indexer->builder->model,
              vector_push(&indexer->frame->opened, describe(indexer, fd, opening)));
}

static void add_earlier_memory(struct indexer *indexer, struct span span) {
  struct model *model = indexer->builder->model;
  space_map(model, space_of(indexer), span, PRIVATE_ANONYMOUS, ANY_ACCESS);
  space_write(model, space_of(indexer), span, CONTENT_EARLIER, 0);
}

/* What was mapped at the start is taken to be what is at the end, but for what the log maps. */
static void add_beginning(struct indexer *indexer, const struct final_state *final) {
  struct model *model = indexer->builder->model;
  const struct calls *calls = &indexer->calls;
  add_frame(indexer, false);
  if (model->full) return;
  add_earlier_memory(indexer, EVERYWHERE);
  for (const struct final_map *map = final->maps; map < final->maps + final->map_count; map++) {
    if (!map->shared && !map->is_code) continue;
    set_map(indexer, map->span, map->offset, map->shared ? MAP_SHARED : MAP_PRIVATE,
            map->file.path);
    indexer->map.inode = map->file.identity;
    builder_add_map(indexer->builder, model_task(model, indexer->frame->tid), space_of(indexer),
                    &indexer->map);
    if (map->shared) space_write(model, space_of(indexer), map->span, CONTENT_EARLIER, 0);
  }
  for (size_t i = 0; i < calls->all.count; i++) {
    const struct call *call = &calls->all.items[i];
    struct span made = call->mapped;
    if (call->call->kind == CALL_MREMAP && call->result >= 0 &&
        (uint64_t)call->result != call->arguments[0])
      made = span_of(call->result, call->arguments[2]);
    if (span_size(made))
      add_earlier_memory(indexer, builder_pages(indexer->builder, made.start, span_size(made)));
  }
  for (size_t i = 0; i < calls->descriptors.count; i++)
    if (calls->descriptors.items[i].opening)
      add_opened(indexer, calls->descriptors.items[i].fd, calls->descriptors.items[i].opening);
  files_apply_call(&indexer->builder->files, model, model_task(model, indexer->frame->tid),
                   indexer->frame);
  indexer->frame->opened.count = 0;
}

static void add_write(struct indexer *indexer, uint64_t address, uint64_t size) {
  struct memory_write write = {indexer->frame->tid, span_of(address, size), .position = 0};
  if (size) model_check(indexer->builder->model, vector_push(&indexer->frame->writes, write));
}

static bool is_named(const struct call *call, const char *pattern) {
  return !fnmatch(pattern, call->call->name, FNM_EXTMATCH);
}

/* gdb notes all that a call might write. Some calls' results say how much they did. */
static void add_writes(struct indexer *indexer, const struct call *call) {
  if (call->result < 0) return;
  bool counts = is_named(call, "@(read*|pread*|recv@(from|msg)|get@(random|dents*|cwd))");
  if (is_named(call, "@(read|pread64|recvfrom)")) {
    add_write(indexer, call->arguments[1], call->result);
    return;
  }
  uint64_t left = counts ? (uint64_t)call->result : UINT64_MAX;
  LOG_FOR_EACH_EFFECT (effect, indexer->log, call->position) {
    uint64_t size = !effect->in_memory ? 0 : effect->size < left ? effect->size : left;
    add_write(indexer, effect->address, size);
    /* recvmsg's header and address come before its data, and are not counted. */
    if (!is_named(call, "recvmsg")) left -= size;
  }
}

/* Sets `map` to what a call has mapped, if anything. */
static bool find_map(struct indexer *indexer, const struct call *call) {
  const uint64_t *arguments = call->arguments, result = call->result;
  struct map_record *map = &indexer->map;
  map->device = ANONYMOUS_DEVICE;
  map->inode = call->position;
  if (call->result < 0) return false;
  if (is_named(call, "brk")) {
    uint64_t old = indexer->program_break,
             new = (result + SMALLEST_PAGE - 1) & -(uint64_t)SMALLEST_PAGE;
    indexer->program_break = new;
    set_map(indexer, old < new ? (struct span){old, new} : (struct span){new, old}, 0,
            old < new ? MAP_PRIVATE : 0, "");
    return old && old != new;
  }
  if (call->call->kind == CALL_MREMAP) {
    uint64_t kept = span_size(builder_pages(indexer->builder, 0, arguments[1]));
    uint64_t backing = space_mapping(space_of(indexer), arguments[0]).data;
    const struct backing *old = &indexer->builder->model->backings.items[backing];
    if (arguments[2] <= kept) return false;
    set_map(indexer, span_of(result + kept, arguments[2] - kept), arguments[0] + kept + old->delta,
            old->shared ? MAP_SHARED : MAP_PRIVATE, old->file ? old->file : "");
    if (old->object) map->device = old->object->device, map->inode = old->object->inode;
    return true;
  }
  if (!span_size(call->mapped)) return false;
  bool by_mmap = call->call->kind == CALL_MMAP;
  const char *path = call->opening ? indexer->calls.openings.items[call->opening - 1].path : "";
  set_map(indexer, call->mapped, call->offset, by_mmap ? arguments[3] : MAP_SHARED,
          path ? path : "a file that has since been closed");
  if (by_mmap) map->prot = arguments[2];
  if (call->opening) {
    struct opened_file file = describe(indexer, 0, call->opening);
    map->device = file.device;
    map->inode = file.inode;
  }
  return true;
}

static void add_call(struct indexer *indexer, const struct call *call) {
  struct trace_frame *frame = indexer->frame;
  frame->kind = FRAME_RETURN;
  frame->call = call->call;
  frame->result = call->result;
  memcpy(frame->arguments, call->arguments, sizeof frame->arguments);
  add_writes(indexer, call);
  if (call->opening && !span_size(call->mapped))
    add_opened(indexer, (int32_t)call->result, call->opening);
  add_frame(indexer, find_map(indexer, call));
}

struct trace_index *index_log(const struct log *log, struct past *past,
                              const struct final_state *final, int32_t thread) {
  struct indexer *indexer = calloc(1, sizeof *indexer);
  if (!indexer) return NULL;
  indexer->log = log;
  struct trace_index *index = NULL;
  if (calls_find(&indexer->calls, log, past, final)) index = trace_index_told(&indexer->builder);
  if (index) {
    struct model *model = indexer->builder->model;
    enum trace_arch arch = calls_arch(log->arch);
    indexer->builder->reader.page_size = SMALLEST_PAGE;
    indexer->frame = &indexer->builder->reader.frame;
    *indexer->frame = (struct trace_frame){1,
                                           thread,
                                           .arch = arch,
                                           .call_arch = arch,
                                           .call = system_call_find(arch, -1),
                                           .write_offset = -1};
    add_beginning(indexer, final);
    for (size_t i = indexer->calls.all.count; !model->full && i--;) {
      const struct call *call = &indexer->calls.all.items[i];
      skip_to(indexer, call->position + FIRST_STEP_EVENT);
      indexer->frame->pc = log->steps.items[call->position + 1].pc;
      add_call(indexer, call);
    }
    past->model = model;
    if (model->full) {
      trace_index_destroy(index);
      index = NULL;
    }
  }
  calls_deinit(&indexer->calls);
  free(indexer);
  return index;
}
