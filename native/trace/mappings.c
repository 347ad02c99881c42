/* New mappings, and what is in them at first. */
#include <gelf.h>
#include <unistd.h>

#include "regular_file.h"
#include "trace/builder.h"
#include "trace/space.h"

enum { FLAG_SHARED = 1, FLAG_ANONYMOUS = 0x20, MAX_PROGRAM_HEADERS = 1024 };

/* A segment's inode number is its id, which a memfd on the same device may have too. */
#define SEGMENT_DEVICE UINT64_MAX

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_anonymous(const struct map_record *map) {
  if (strcmp(map->name, "[vdso]") == 0) return false;
  return map->flags & FLAG_ANONYMOUS || !map->name[0] || map->name[0] == '[' ||
         starts_with(map->name, "/dev/zero");
}

void builder_add_segment(struct builder *builder, uint64_t id) {
  struct object *object = model_object(builder->model, SEGMENT_DEVICE, id);
  if (object) object->made_here = true;
}

/* Takes the record of the mapping's contents out of the frame's writes, for it is not a write. */
static struct memory_write take_contents(struct trace_frame *frame, const struct map_record *map) {
  for (size_t i = 0; i < frame->writes.count && !map->starts_zeroed; i++) {
    struct memory_write *write = &frame->writes.items[i], contents = *write;
    if (write->span.start != map->span.start) continue;
    write->span.end = write->span.start;
    return contents;
  }
  return (struct memory_write){0};
}

/* Gives contents to the parts of `span`, as offsets, that have no history. */
static void fill(struct model *model, struct object *object, struct span span, enum content content,
                 uint64_t backing) {
  JOURNAL_FOR_EACH_RUN (run, &object->contents, span)
    if (run.kind == CONTENT_UNKNOWN)
      model_note(model, &object->contents, run.span, content, backing);
}

static void add_shared(struct builder *builder, struct task *task, struct space *space,
                       const struct map_record *map, struct backing backing,
                       const struct memory_write *contents) {
  struct model *model = builder->model;
  const struct trace_frame *frame = &builder->reader.frame;
  bool segment = starts_with(map->name, "/SYSV");
  struct object *object = model_object(model, segment ? SEGMENT_DEVICE : map->device, map->inode);
  if (!object) return;
  if (backing.file && !segment) {
    bool by_mmap = frame->kind == FRAME_RETURN && frame->call->kind == CALL_MMAP &&
                   (uint64_t)frame->result == map->span.start;
    files_before_mapping(&builder->files, model, task, by_mmap ? (int32_t)frame->arguments[4] : -1,
                         map, object);
  }
  backing.object = object;
  uint64_t index = model_new_backing(model, backing);
  space_map(model, space, map->span, index, map->prot & MAPPING_PROTECTION);

  struct span offsets = span_shifted(map->span, backing.delta);
  if (map->starts_zeroed || object->made_here) fill(model, object, offsets, CONTENT_ZEROED, 0);
  /* Memory that is a file only in name has nothing in its holes, or past its end. */
  if (starts_with(map->name, "/memfd:") || starts_with(map->name, "/dev/shm/")) {
    for (size_t i = 0; i < contents->holes.count; i++)
      fill(model, object,
           span_overlap(offsets, span_shifted(memory_write_hole(contents, i), backing.delta)),
           CONTENT_ZEROED, 0);
    fill(model, object, span_overlap(offsets, (struct span){map->file_size, UINT64_MAX}),
         CONTENT_ZEROED, 0);
  }
  fill(model, object, offsets, backing.file ? CONTENT_FILE : CONTENT_ZEROED, index);
}

void builder_add_map(struct builder *builder, struct task *task, struct space *space,
                     struct map_record *map) {
  struct model *model = builder->model;
  struct memory_write contents = take_contents(&builder->reader.frame, map);
  struct backing backing = {.shared = map->flags & FLAG_SHARED,
                            .file = is_anonymous(map) ? NULL : map->name,
                            .delta = map->offset - map->span.start};
  if (backing.shared) {
    add_shared(builder, task, space, map, backing, &contents);
    return;
  }
  uint64_t index = map->flags ? PRIVATE_ANONYMOUS : UNMAPPED; /* No flags: brk has shrunk. */
  if (backing.file) {
    backing.object = model_find_object(model, map->device, map->inode);
    if (backing.object) files_before_mapping(&builder->files, model, task, -1, map, backing.object);
    index = model_new_backing(model, backing);
  }
  space_map(model, space, map->span, index, map->prot & MAPPING_PROTECTION);
  space_discard(model, space, map->span);
}

/* Where execve zeroed the start of .bss, which shares a page with the end of the file's data. `map`
 * is a mapping of the program's code, of which a trace always has the whole file. */
static struct span find_bss(const struct builder *builder, const struct map_record *map) {
  int fd = open_regular(builder->reader.directory, map->copy);
  if (fd < 0) return (struct span){0};
  elf_version(EV_CURRENT);
  Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
  struct span bss = {0};
  uint64_t bias = 0, page = builder->reader.page_size;
  bool placed = false;
  GElf_Phdr header;
  for (int i = 0; elf && i < MAX_PROGRAM_HEADERS && gelf_getphdr(elf, i, &header); i++) {
    if (header.p_type != PT_LOAD) continue;
    if (header.p_flags & PF_X && (header.p_offset & -page) == map->offset) {
      bias = map->span.start - (header.p_vaddr & -page);
      placed = true;
    }
    uint64_t end = header.p_vaddr + header.p_filesz;
    if (header.p_memsz > header.p_filesz) bss = span_of(end, -end & (page - 1));
  }
  elf_end(elf);
  close(fd);
  return placed ? span_shifted(bss, bias) : (struct span){0};
}

/* rr lists the part of an mremap that was there before too, which has already been moved. */
static bool was_moved(const struct trace_frame *frame, const struct map_record *map) {
  return frame->kind == FRAME_RETURN && frame->call->kind == CALL_MREMAP && frame->arguments[1] &&
         (uint64_t)frame->result == map->span.start;
}

void builder_add_maps(struct builder *builder, struct task *task, struct space *space, bool exec) {
  struct model *model = builder->model;
  const struct trace_frame *frame = &builder->reader.frame;
  struct span bss[2]; /* The program's and its interpreter's. */
  size_t bss_count = 0;
  struct map_record map;
  while (!model->full && trace_reader_next_map(&builder->reader, &map)) {
    if (!span_size(map.span) || was_moved(frame, &map)) continue;
    builder_add_map(builder, task, space, &map);
    if (!exec) continue;
    /* The arguments and the environment. */
    if (span_holds(map.span, frame->sp))
      space_write(model, space, (struct span){frame->sp, map.span.end}, CONTENT_WRITTEN, 0);
    if (map.prot & MAPPING_EXECUTE && map.copy[0] && bss_count < COUNT_OF(bss))
      bss[bss_count++] = find_bss(builder, &map);
  }
  while (bss_count) space_write(model, space, bss[--bss_count], CONTENT_ZEROED, 0);
}
