#include "history/plot.h"

enum status plot_begin(struct history *history, struct plot *plot) {
  plot->span.cells = plot->range.cells;
  plot->shadow = malloc(plot->range.cells.size);
  if (!plot->shadow) return STATUS_NO_MEMORY;
  plot_rewind(history, plot, 0);
  return STATUS_OK;
}

void plot_deinit(struct plot *plot) {
  span_deinit(&plot->span);
  free(plot->shadow);
  free(plot->asked);
  plot->shadow = plot->asked = NULL;
}

bool plot_read(struct history *history, const struct plot *plot, uint8_t *bytes) {
  struct moment now = timeline_now(&history->timeline);
  const struct cells *cells = &plot->range.cells;
  for (unsigned i = 0; i <= plot->views.count; i++) {
    uint64_t address = i < plot->views.count ? plot->views.addresses[i] : plot->range.address;
    struct range there = history_range(history, address, 1, &now);
    if (memcmp(&there.cells.first, &cells->first, sizeof cells->first) != 0) continue;
    read_loosely(history->code.memory, address, bytes, cells->size);
    return true;
  }
  return false;
}

bool plot_holds(const struct plot *plot, uint64_t address) {
  for (unsigned i = 0; i < plot->views.count; i++)
    if (address - plot->views.addresses[i] < plot->range.cells.size) return true;
  return false;
}

struct bounds plot_overlap(const struct plot *plot, uint64_t offset, uint64_t size) {
  uint64_t first = plot->range.cells.first.offset, end = first + plot->range.cells.size;
  if (offset >= end || offset + size <= first) return (struct bounds){0, 0};
  return (struct bounds){offset > first ? offset - first : 0,
                         (offset + size < end ? offset + size : end) - first};
}

enum status plot_add(struct history *history, struct plot *plot, struct write *write) {
  if (!vector_push(&plot->span.writes, write)) {
    write_destroy(write);
    return STATUS_NO_MEMORY;
  }
  read_loosely(history->code.memory, write->address, write_after(write), write->size);
  struct bounds part = plot_overlap(plot, write->offset, write->size);
  memcpy(plot->shadow + part.start,
         write_after(write) + (plot->range.cells.first.offset + part.start - write->offset),
         part.end - part.start);
  return STATUS_OK;
}

void plot_rewind(struct history *history, struct plot *plot, size_t count) {
  while (plot->span.writes.count > count)
    write_destroy(plot->span.writes.items[--plot->span.writes.count]);
  if (!plot_read(history, plot, plot->shadow)) memset(plot->shadow, 0, plot->range.cells.size);
}

enum status plot_doubt(struct plot *plot, struct bounds part) {
  if (!plot->span.unsure) plot->span.unsure = calloc(plot->range.cells.size, 1);
  if (!plot->span.unsure) return STATUS_NO_MEMORY;
  memset(plot->span.unsure + part.start, true, part.end - part.start);
  return STATUS_OK;
}
