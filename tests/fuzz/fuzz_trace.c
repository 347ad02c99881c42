/* The trace index on any trace. The input is the five files, each after a 32-bit length and not yet
 * compressed, so that mutations reach the messages instead of breaking brotli. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "../unit/check.h"
#include "trace/index.h"
#include "trace/reader.h"

static const char *const names[] = {"version", "tasks", "mmaps", "events", "data"};

/* As brotli blocks that compress nothing. */
static void write_blocks(FILE *file, const uint8_t *bytes, size_t size) {
  for (uint32_t taken; size; bytes += taken, size -= taken) {
    taken = size < 60000 ? size : 60000;
    uint32_t header[] = {taken + 4, taken, (taken - 1) << 4 | 1 << 20};
    fwrite(header, 1, sizeof header - 1, file);
    fwrite(bytes, 1, taken, file);
    fputc(3, file);
  }
}

/* Every stretch must lead further back, or a search would never end. */
static void walk(struct trace_index *index, uint64_t event, uint64_t address) {
  int32_t tid = trace_index_event(index, event).tid;
  struct mapping mapping;
  struct stretch stretch;
  trace_index_buffered_call(index, tid, event, address);
  if (!trace_index_mapping(index, tid, event, address, &mapping)) return;
  CHECK(mapping.start <= address && address < mapping.end);
  for (; trace_index_stretch(index, tid, event, mapping.cell, &stretch); event = stretch.begin)
    CHECK(stretch.begin < event && stretch.view_count <= STRETCH_MAX_VIEWS);
}

/* Asks about the start of each mapping that the trace lists, soon after it is made and later. */
static void ask(const char *directory) {
  struct trace_index *index = trace_index_create(directory);
  CHECK(index);
  while (trace_index_wait(index, UINT32_MAX, 1000) == INDEX_BUSY) continue;
  struct trace_reader reader;
  struct map_record map;
  trace_reader_init(&reader, directory);
  while (trace_reader_next_frame(&reader))
    while (trace_reader_next_map(&reader, &map))
      for (uint64_t later = 1; later <= 256; later *= 16)
        if (trace_index_wait(index, reader.frame.event + later, 0) == INDEX_READY)
          walk(index, reader.frame.event + later, map.span.start + later / 4);
  trace_reader_deinit(&reader);
  trace_index_destroy(index);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  char directory[] = "/tmp/jitsrc-fuzz-XXXXXX", paths[COUNT_OF(names)][PATH_MAX];
  CHECK(mkdtemp(directory));
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    size_t skipped = size < 4 ? size : 4, length = skipped ? little_endian(input, skipped) : 0;
    if (length > size - skipped) length = size - skipped;
    snprintf(paths[i], PATH_MAX, "%s/%s", directory, names[i]);
    FILE *file = fopen(paths[i], "wb");
    CHECK(file);
    if (i == 0)
      fwrite(input + skipped, 1, length, file);
    else
      write_blocks(file, input + skipped, length);
    fclose(file);
    input += skipped + length;
    size -= skipped + length;
  }
  ask(directory);
  for (size_t i = 0; i < COUNT_OF(names); i++) unlink(paths[i]);
  rmdir(directory);
  return 0;
}
