#include "trace/query.h"

#include "memory.h"
#include "trace/reader.h"

/* A mapping is in pieces wherever it has ever been split. So many are joined on each side. */
enum { MAX_JOINED_PIECES = 64 };

struct event query_event(const struct model *model, uint64_t event) {
  if (event > model->events.count) event = model->events.count;
  return event ? model->events.items[event - 1] : (struct event){0};
}

static const struct journal_entry *state_during(const struct journal *journal, uint64_t event,
                                                uint64_t address, struct span *around) {
  return journal_latest(journal, 0, journal_count_before(journal, event), address, around);
}

static const struct journal_entry *mapped_during(const struct space *space, uint64_t event,
                                                 uint64_t address, struct span *around) {
  const struct journal_entry *entry =
      space ? state_during(&space->maps, event, address, around) : NULL;
  return entry && entry->data != UNMAPPED ? entry : NULL;
}

/* The piece of a mapping like `like` that holds `address`; empty if there is none. */
static struct span piece_like(const struct space *space, uint64_t event, uint64_t address,
                              const struct journal_entry *like) {
  struct span piece = EVERYWHERE;
  const struct journal_entry *entry = mapped_during(space, event, address, &piece);
  return entry && entry->data == like->data && entry->kind == like->kind ? piece : (struct span){0};
}

bool query_mapping(const struct question *question, uint64_t address, struct mapping *mapping) {
  const struct model *model = question->model;
  uint64_t event = question->event, delta;
  const struct space *space = model_space_during(model, question->tid, event);
  struct span span = EVERYWHERE, piece;
  const struct journal_entry *entry = mapped_during(space, event, address, &span);
  if (!entry) return false;
  for (int i = 0; i < MAX_JOINED_PIECES; i++) {
    if (!span_size(piece = piece_like(space, event, span.start - 1, entry))) break;
    span.start = piece.start;
  }
  for (int i = 0; i < MAX_JOINED_PIECES; i++) {
    if (!span_size(piece = piece_like(space, event, span.end, entry))) break;
    span.end = piece.end;
  }
  const struct backing *backing = &model->backings.items[entry->data];
  const struct object *object = model_resolve(model, space, entry->data, &delta);
  *mapping = (struct mapping){
      .start = span.start,
      .end = span.end,
      .file_offset = entry->data == PRIVATE_ANONYMOUS ? 0 : span.start + backing->delta,
      .file = backing->file,
      .writable = entry->kind & MAPPING_WRITE,
      .executable = entry->kind & MAPPING_EXECUTE,
      .shared = backing->shared,
      .cell = {object->id, address + delta},
  };
  return true;
}

static bool list_has(const struct model *model, uint64_t list, const struct view *view) {
  for (; list; list = model->views.items[list].next)
    if (model->views.items[list].space == view->space &&
        model->views.items[list].delta == view->delta)
      return true;
  return false;
}

static bool list_within(const struct model *model, uint64_t list, uint64_t other) {
  for (; list; list = model->views.items[list].next)
    if (!list_has(model, other, &model->views.items[list])) return false;
  return true;
}

/* The entry that gave a byte the views that it has during `event`, or NULL if it never had any. An
 * event that takes a view away and puts it back has changed nothing. Looks no further back than the
 * event `since`. */
static const struct journal_entry *views_during(const struct model *model,
                                                const struct object *object, uint64_t event,
                                                uint64_t since, uint64_t offset,
                                                struct span *around) {
  const struct journal_entry *entry = state_during(&object->views, event, offset, around);
  while (entry && entry->event > since) {
    const struct journal_entry *older = state_during(&object->views, entry->event, offset, around);
    uint64_t before = older ? older->data : 0;
    if (!list_within(model, before, entry->data) || !list_within(model, entry->data, before)) break;
    entry = older;
  }
  return entry;
}

/* The last event after `begin`, and no later than `event`, in which the space ran; else 0. */
static uint64_t last_run(const struct space *space, uint64_t begin, uint64_t event) {
  size_t count;
  vector_partition(count, &space->runs, run, run->start <= event);
  uint64_t last = count ? space->runs.items[count - 1].end - 1 : 0;
  if (last > event) last = event;
  return last > begin ? last : 0;
}

static void note_foreign(struct stretch *stretch, const struct space *space, uint64_t event) {
  if (event <= stretch->foreign_event) return;
  stretch->foreign_pid = space->pid;
  stretch->foreign_event = event;
}

static void list_views(const struct question *question, const struct space *asker, uint64_t list,
                       uint64_t offset, struct stretch *stretch) {
  for (const struct view *view; list; list = view->next) {
    view = &question->model->views.items[list];
    if (view->space == asker && stretch->view_count < STRETCH_MAX_VIEWS)
      stretch->views[stretch->view_count++] = offset - view->delta;
    else
      note_foreign(stretch, view->space, last_run(view->space, stretch->begin, question->event));
  }
}

static void describe_event(const struct model *model, uint64_t number, struct stretch *stretch) {
  struct event event = query_event(model, number);
  stretch->tid = event.tid;
  stretch->pc = event.pc;
  stretch->syscall = event.call ? event.call->name : NULL;
  stretch->buffered = event.kind == FRAME_FLUSH;
  if (stretch->change != CHANGE_WRITTEN || event.call) return;
  stretch->writer = event.kind == FRAME_HANDLER ? "the delivery of a signal"
                    : event.kind == FRAME_PATCH ? "rr's own patching"
                                                : "the kernel";
}

/* The call whose record holds `offset` of a buffer, narrowing `around` to that record. */
static const char *call_in_flush(const struct question *question, uint64_t flush, uint64_t offset,
                                 struct span *around) {
  struct buffered_call call = {0};
  while (flush_next_call(&question->model->flushes.items[flush], question->data, &call))
    if (span_holds(call.span, offset)) {
      *around = span_overlap(*around, call.span);
      return call.call->name;
    }
  *around = span_of(offset, 1);
  return NULL;
}

static void describe_contents(const struct question *question, const struct journal_entry *entry,
                              uint64_t offset, struct span *around, struct stretch *stretch) {
  static const enum change changes[] = {
      [CONTENT_ZEROED] = CHANGE_ZEROED,  [CONTENT_FILE] = CHANGE_FILE,
      [CONTENT_MOVED] = CHANGE_MOVED,    [CONTENT_WRITTEN] = CHANGE_WRITTEN,
      [CONTENT_FORKED] = CHANGE_FORKED,  [CONTENT_FLUSH] = CHANGE_WRITTEN,
      [CONTENT_EARLIER] = CHANGE_EARLIER};
  const struct model *model = question->model;
  stretch->change = changes[entry->kind];
  describe_event(model, entry->event + entry->early, stretch);
  if (entry->kind == CONTENT_MOVED) stretch->source = offset + entry->data;
  if (entry->kind == CONTENT_FORKED) stretch->tid = (int32_t)entry->data;
  if (entry->kind == CONTENT_FLUSH) {
    stretch->syscall = call_in_flush(question, entry->data, offset, around);
    stretch->writer = stretch->syscall ? NULL : "rr's buffering of system calls";
  }
  if (entry->kind != CONTENT_FILE) return;
  const struct backing *backing = &model->backings.items[entry->data];
  stretch->file = backing->file;
  stretch->file_offset = backing->shared ? offset : offset + backing->delta;
  if (backing->shared || !backing->object) return;
  struct span known = span_shifted(*around, backing->delta);
  if (!span_holds(known, stretch->file_offset)) known = span_of(stretch->file_offset, 1);
  const struct journal_entry *shared =
      state_during(&backing->object->contents, entry->event, stretch->file_offset, &known);
  if (shared && shared->kind != CONTENT_UNKNOWN)
    stretch->backing = (struct cell){backing->object->id, stretch->file_offset};
  *around = span_shifted(known, -backing->delta);
}

/* The last hidden call of the kinds in the mask `kinds`, no later than `event`. */
static struct hidden_call last_hidden(const struct space *space, unsigned kinds, uint64_t event,
                                      const char **name) {
  static const char *const names[] = {
      [HIDDEN_PROC_MEM] = "pwrite64", [HIDDEN_MADVISE] = "madvise", [HIDDEN_READ] = "read"};
  struct hidden_call last = {0};
  for (size_t kind = 0; kind < HIDDEN_KIND_COUNT; kind++) {
    size_t count;
    vector_partition(count, &space->hidden[kind], call, call->event <= event);
    if (!(kinds >> kind & 1) || !count || space->hidden[kind].items[count - 1].event <= last.event)
      continue;
    last = space->hidden[kind].items[count - 1];
    *name = names[kind];
  }
  return last;
}

bool query_stretch(const struct question *question, struct cell cell, bool nonzero,
                   struct stretch *stretch) {
  const struct model *model = question->model;
  uint64_t event = question->event, offset = cell.offset;
  if (!cell.object || cell.object > model->objects.count) return false;
  const struct object *object = model->objects.items[cell.object - 1];
  const struct space *asker = object->owner;
  if (!asker) asker = model_space_during(model, question->tid, event);
  if (!asker) return false;

  /* Neither /proc/PID/mem nor madvise can change shared memory through a view that a store cannot.
   */
  unsigned hidden_kinds = 0;
  struct span around = EVERYWHERE, ignored = EVERYWHERE;
  if (object->owner) {
    const struct journal_entry *mapped = mapped_during(asker, event, offset, &around);
    if (!mapped) return false;
    hidden_kinds = 1 << HIDDEN_PROC_MEM;
    if (!nonzero || mapped->data != PRIVATE_ANONYMOUS) hidden_kinds |= 1 << HIDDEN_MADVISE;
  }
  const struct journal_entry *contents = state_during(&object->contents, event, offset, &ignored);
  if (!contents || contents->kind == CONTENT_UNKNOWN) return false;
  const struct journal_entry *views =
      views_during(model, object, event, contents->event, offset, &around);
  uint64_t list = views ? views->data : 0;
  const struct journal_entry *start = views && views->event > contents->event ? views : contents;
  *stretch = (struct stretch){.begin = start->event, .change = CHANGE_VIEWS};
  uint64_t cause = start->event + start->early;

  const char *name = NULL;
  /* That the byte is not zero speaks only for its own page. */
  if (nonzero && object->owner &&
      last_hidden(asker, 1 << HIDDEN_MADVISE, event, &name).event > stretch->begin)
    around = span_overlap(around, span_of(offset & -(uint64_t)SMALLEST_PAGE, SMALLEST_PAGE));
  if (list) hidden_kinds |= 1 << HIDDEN_READ | 1 << HIDDEN_PROC_MEM;
  struct hidden_call hidden = last_hidden(asker, hidden_kinds, event, &name);
  if (hidden.event > stretch->begin && (list || hidden.event == event)) {
    stretch->hidden_syscall = name;
    stretch->hidden_event = hidden.event;
    if (hidden.caller != asker) note_foreign(stretch, hidden.caller, hidden.event);
  }
  /* In memory that is not writable, such a call's event is a stretch of its own, with a view. */
  if (hidden.event > stretch->begin && !list) {
    if (hidden.event == event) stretch->views[stretch->view_count++] = offset;
    stretch->begin = hidden.event - (hidden.event == event);
    cause = hidden.event;
  }
  list_views(question, asker, list, offset, stretch);

  if (journal_latest(&object->contents, journal_count_before(&object->contents, stretch->begin),
                     journal_count_before(&object->contents, event), offset, &around))
    describe_contents(question, contents, offset, &around, stretch);
  else
    describe_event(model, cause, stretch);
  stretch->below = offset - around.start;
  stretch->above = around.end - 1 - offset;
  return true;
}

const char *query_buffered_call(const struct question *question, uint64_t address) {
  const struct model *model = question->model;
  struct span around = EVERYWHERE;
  const struct journal_entry *entry = mapped_during(
      model_space_during(model, question->tid, question->event), question->event, address, &around);
  const struct backing *backing = entry ? &model->backings.items[entry->data] : NULL;
  if (!backing || !backing_is_syscall_buffer(backing)) return NULL;
  uint64_t offset = address + backing->delta;
  entry = state_during(&backing->object->contents, question->event, offset, &around);
  if (!entry) return NULL;
  if (entry->kind == CONTENT_FLUSH) return call_in_flush(question, entry->data, offset, &around);
  /* A buffered call that blocks becomes an ordinary one, but its output still goes to the buffer.
   */
  const struct system_call *call = query_event(model, entry->event).call;
  return entry->kind == CONTENT_WRITTEN && call ? call->name : NULL;
}
