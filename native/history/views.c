#include "history/views.h"

enum { MAX_MERGED_STRETCHES = 4096 };

static bool add_view(struct views *views, uint64_t address) {
  for (unsigned i = 0; i < views->count; i++)
    if (views->addresses[i] == address) return true;
  if (views->count == MAX_VIEWS) return false;
  views->addresses[views->count++] = address;
  return true;
}

/* The latest change to any byte of the range before `event`. Adds the views since then. */
static bool stretch_of(struct history *history, struct range range, uint64_t event,
                       struct leg *leg) {
  struct trace_index *index = history->timeline.index;
  leg->first = (struct stretch){.change = CHANGE_ZEROED};
  if (!index) return add_view(&leg->views, range.address);
  bool fits = true;
  for (uint64_t at = 0; at < range.cells.size;) {
    struct cell cell = {range.cells.first.object, range.cells.first.offset + at};
    struct stretch stretch;
    if (!(range.nonzero ? trace_index_stretch_nonzero
                        : trace_index_stretch)(index, range.thread, event, cell, &stretch)) {
      at += SMALLEST_PAGE - cell.offset % SMALLEST_PAGE;
      continue;
    }
    for (unsigned i = 0; i < stretch.view_count; i++)
      fits &= add_view(&leg->views, stretch.views[i] - at);
    if (stretch.foreign_pid) leg->foreign_pid = stretch.foreign_pid;
    if (stretch.hidden_syscall && stretch.hidden_event > leg->hidden_event) {
      leg->hidden_call = stretch.hidden_syscall;
      leg->hidden_event = stretch.hidden_event;
    }
    /* Only a write to its later bytes is part of the story of the first. */
    if (at && stretch.change != CHANGE_WRITTEN) stretch.change = CHANGE_VIEWS;
    if (!at || stretch.begin > leg->first.begin) {
      leg->first = stretch;
      leg->changed = at;
    }
    if (stretch.above >= range.cells.size) break;
    at += stretch.above + 1;
  }
  return fits;
}

void leg_before(struct history *history, struct range range, uint64_t event, struct leg *leg) {
  *leg = (struct leg){.end = event};
  for (unsigned merged = 0; merged < MAX_MERGED_STRETCHES; merged++) {
    struct leg next = {
        .foreign_pid = leg->foreign_pid, .hidden_call = leg->hidden_call, leg->hidden_event};
    stretch_of(history, range, event, &next);
    if (leg->views.count) {
      /* Searching a short protected stretch costs less than jumping over it. */
      bool worth_a_jump =
          !next.views.count && history->skip_protected &&
          timeline_seconds(&history->timeline, next.first.begin, event) > FAR_SECONDS;
      struct views both = leg->views;
      for (unsigned i = 0; i < next.views.count; i++) add_view(&both, next.views.addresses[i]);
      if (worth_a_jump || both.count > leg->views.count) return;
      next.views = both;
    }
    next.end = leg->views.count ? leg->end : event;
    *leg = next;
    if (leg->first.change != CHANGE_VIEWS || !leg->first.begin) return;
    event = leg->first.begin;
  }
}

bool views_between(struct history *history, struct range range, uint64_t begin, uint64_t *end,
                   struct views *views) {
  struct leg leg = {0};
  for (uint64_t event = *end; event > begin; event = leg.first.begin) {
    if (!leg.views.count) *end = event;
    if (!stretch_of(history, range, event, &leg)) return false;
  }
  *views = leg.views;
  return true;
}

bool views_store(struct history *history, const struct views *views, struct range range,
                 const struct stop *stop, uint64_t address, uint64_t size, struct range *written) {
  for (unsigned i = 0; i < views->count; i++) {
    uint64_t view = views->addresses[i];
    if (address >= view + range.cells.size || view >= address + size) continue;
    range.address = view;
    *written = range_part(range, (int64_t)(address - view), size);
    /* The address may have been mapped to something else just then. */
    uint64_t shared = address > view ? address : view;
    struct mapping mapping;
    struct trace_index *index = history->timeline.index;
    if (!index || (trace_index_mapping(index, stop->thread, stop->event, shared, &mapping) &&
                   mapping.cell.object == range.cells.first.object &&
                   mapping.cell.offset == range.cells.first.offset + (shared - view)))
      return true;
  }
  return false;
}

/* Aligned pieces that make up [low, high). */
static unsigned cut(const struct history *history, uint64_t low, uint64_t high, struct trap *traps,
                    unsigned count) {
  while (low < high && count < MAX_COVER) {
    unsigned size = history->code.arch->word_size;
    while (low % size || low + size > high) size /= 2;
    traps[count++] = (struct trap){TRAP_WATCH, low, .size = size};
    low += size;
  }
  return count;
}

unsigned views_cover(const struct history *history, const struct views *views, uint64_t size,
                     unsigned limit, struct trap traps[MAX_COVER]) {
  /* Bytes below are given up first: their stores tend to come earlier, and so are never seen. */
  const unsigned word = history->code.arch->word_size;
  unsigned count = 0;
  for (uint64_t up = 1; up <= word; up *= 2) {
    for (uint64_t down = 1; down <= word; down *= 2) {
      count = 0;
      for (unsigned i = 0; i < views->count; i++) {
        uint64_t low = views->addresses[i];
        count = cut(history, low & -down, (low + size + up - 1) & -up, traps, count);
      }
      if (count <= limit) return count;
    }
  }
  return count;
}

enum status views_watch(struct history *history, const struct trap *traps, unsigned count,
                        bool passes_loads, unsigned others) {
  struct timeline *timeline = &history->timeline;
  for (unsigned added = 0; added < count; added++) {
    struct trap trap = traps[added];
    if (passes_loads) trap.filter = history_load_filter(history);
    enum status status = timeline_add_trap(timeline, &trap);
    if (status == STATUS_OK) continue;
    if (status == STATUS_NO_REGISTERS) timeline->watch_limit = added + others;
    while (added--) timeline_remove_trap(timeline, &traps[added]);
    return status;
  }
  return STATUS_OK;
}
