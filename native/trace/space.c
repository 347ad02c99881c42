#include "trace/space.h"

struct journal_entry space_mapping(const struct space *space, uint64_t address) {
  return journal_run(&space->maps, space->maps.entries.count, span_of(address, 1));
}

static uint64_t prepend(struct model *model, struct view view, uint64_t list) {
  view.next = list;
  return model_check(model, vector_push(&model->views, view)) ? model->views.count - 1 : list;
}

/* Lists are shared, so the nodes before the one that goes are copied. Their order is of no matter.
 */
static uint64_t without(struct model *model, struct view view, uint64_t list) {
  uint64_t found = list;
  for (; found; found = model->views.items[found].next)
    if (model->views.items[found].space == view.space &&
        model->views.items[found].delta == view.delta)
      break;
  if (!found) return list;
  uint64_t rest = model->views.items[found].next;
  for (; list != found; list = model->views.items[list].next)
    rest = prepend(model, model->views.items[list], rest);
  return rest;
}

static void set_writable(struct model *model, struct space *space, struct span span,
                         uint64_t backing, bool writable) {
  struct view view = {.space = space};
  struct object *object = model_resolve(model, space, backing, &view.delta);
  if (object->owner) { /* Private memory has no other view to keep. */
    if (!space->own_view) space->own_view = prepend(model, view, 0);
    model_note(model, &object->views, span, 0, writable ? space->own_view : 0);
    return;
  }
  JOURNAL_FOR_EACH_RUN (run, &object->views, span_shifted(span, view.delta)) {
    if (model->full) return;
    uint64_t list = writable ? prepend(model, view, run.data) : without(model, view, run.data);
    model_note(model, &object->views, run.span, 0, list);
  }
}

static void count_mapped(struct model *model, uint64_t backing, uint64_t change) {
  const struct backing *found = &model->backings.items[backing];
  if (found->shared && !(found->object->mapped_bytes += change))
    found->object->last_seen_at = model->now;
}

void space_map(struct model *model, struct space *space, struct span span, uint64_t backing,
               uint16_t flags) {
  JOURNAL_FOR_EACH_RUN (old, &space->maps, span) {
    if (model->full) return;
    count_mapped(model, old.data, -span_size(old.span));
    if (old.kind & MAPPING_WRITE) set_writable(model, space, old.span, old.data, false);
  }
  if (backing == UNMAPPED) flags = 0;
  count_mapped(model, backing, span_size(span));
  if (flags & MAPPING_WRITE) set_writable(model, space, span, backing, true);
  model_note(model, &space->maps, span, flags, backing);
}

void space_change_flags(struct model *model, struct space *space, struct span span, uint16_t clear,
                        uint16_t set) {
  JOURNAL_FOR_EACH_RUN (run, &space->maps, span) {
    if (run.data == UNMAPPED) continue;
    uint16_t flags = (run.kind & ~clear) | set;
    if ((flags ^ run.kind) & MAPPING_WRITE)
      set_writable(model, space, run.span, run.data, flags & MAPPING_WRITE);
    model_note(model, &space->maps, run.span, flags, run.data);
  }
}

void space_write(struct model *model, struct space *space, struct span span, enum content content,
                 uint64_t data) {
  JOURNAL_FOR_EACH_RUN (run, &space->maps, span) {
    if (run.data == UNMAPPED) continue;
    uint64_t delta;
    struct object *object = model_resolve(model, space, run.data, &delta);
    model_note(model, &object->contents, span_shifted(run.span, delta), content, data);
  }
}

void space_discard(struct model *model, struct space *space, struct span span) {
  JOURNAL_FOR_EACH_RUN (run, &space->maps, span) {
    const struct backing *backing = &model->backings.items[run.data];
    if (run.data != UNMAPPED && !backing->shared)
      model_note(model, &space->memory->contents, run.span,
                 backing->file ? CONTENT_FILE : CONTENT_ZEROED, run.data);
  }
}

void space_duplicate(struct model *model, struct space *space, struct span from, uint64_t to) {
  uint64_t distance = to - from.start;
  JOURNAL_FOR_EACH_RUN (run, &space->maps, from) {
    struct backing backing = model->backings.items[run.data];
    struct span span = span_shifted(run.span, distance);
    backing.delta -= distance;
    uint64_t moved = run.data > PRIVATE_ANONYMOUS ? model_new_backing(model, backing) : run.data;
    space_map(model, space, span, moved, run.kind);
    if (!backing.shared)
      model_note(model, &space->memory->contents, span, CONTENT_MOVED, -distance);
  }
}

void space_fork(struct model *model, struct space *child, const struct space *parent, int32_t tid) {
  model_note(model, &child->memory->contents, EVERYWHERE, CONTENT_FORKED, tid);
  JOURNAL_FOR_EACH_RUN (run, &parent->maps, EVERYWHERE) {
    if (run.data == UNMAPPED || run.kind & MAPPING_DONTFORK) continue;
    space_map(model, child, run.span, run.data, run.kind);
    if (run.kind & MAPPING_WIPEONFORK) space_discard(model, child, run.span);
  }
}

/* Its private memory stays, for questions asked at the very end of the process. */
static void abandon(struct model *model, struct space *space) {
  JOURNAL_FOR_EACH_RUN (run, &space->maps, EVERYWHERE) {
    if (!model->backings.items[run.data].shared) continue;
    count_mapped(model, run.data, -span_size(run.span));
    if (run.kind & MAPPING_WRITE) set_writable(model, space, run.span, run.data, false);
  }
}

void space_join(struct model *model, struct task *task, struct space *space) {
  if (space) space->users++;
  if (task->alive && --task->space->users == 0) abandon(model, task->space);
  task->alive = space;
  if (!space) return;
  task->space = space;
  model_check(model, vector_push(&task->spaces, (struct membership){model->now, space}));
}
