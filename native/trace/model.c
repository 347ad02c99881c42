#include "trace/model.h"

#include <search.h>

/* About 4 GiB, which hours of recording do not reach. */
enum { MAX_ENTRIES = 100000000 };

bool model_init(struct model *model) {
  *model = (struct model){0};
  model_new_backing(model, (struct backing){0}); /* UNMAPPED */
  model_new_backing(model, (struct backing){0}); /* PRIVATE_ANONYMOUS */
  return vector_push(&model->views, (struct view){0}) && !model->full;
}

static void free_task(void *task) {
  vector_deinit(&((struct task *)task)->spaces);
  free(task);
}

static void keep(void *object) { (void)object; }

void model_deinit(struct model *model) {
  tdestroy(model->tasks, free_task);
  tdestroy(model->shared_objects, keep);
  for (size_t i = 0; i < model->objects.count; i++) {
    struct object *object = model->objects.items[i];
    journal_deinit(&object->contents);
    journal_deinit(&object->views);
    free(object);
  }
  for (size_t i = 0; i < model->spaces.count; i++) {
    struct space *space = model->spaces.items[i];
    journal_deinit(&space->maps);
    vector_deinit(&space->runs);
    for (size_t kind = 0; kind < HIDDEN_KIND_COUNT; kind++) vector_deinit(&space->hidden[kind]);
    free(space);
  }
  for (size_t i = 0; i < model->backings.count; i++) free(model->backings.items[i].file);
  vector_deinit(&model->events);
  vector_deinit(&model->objects);
  vector_deinit(&model->spaces);
  vector_deinit(&model->backings);
  vector_deinit(&model->views);
  vector_deinit(&model->flushes);
}

static int compare(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

static int by_tid(const void *a, const void *b) {
  return compare(((const struct task *)a)->tid, ((const struct task *)b)->tid);
}

static int by_file(const void *a, const void *b) {
  const struct object *left = a, *right = b;
  return left->inode != right->inode ? compare(left->inode, right->inode)
                                     : compare(left->device, right->device);
}

struct task *model_find_task(const struct model *model, int32_t tid) {
  struct task **found = tfind(&(struct task){.tid = tid}, &model->tasks, by_tid);
  return found ? *found : NULL;
}

struct task *model_task(struct model *model, int32_t tid) {
  struct task *task = model_find_task(model, tid);
  if (task) return task;
  task = calloc(1, sizeof *task);
  if (task) task->tid = tid;
  if (model_check(model, task && tsearch(task, &model->tasks, by_tid))) return task;
  free(task);
  return NULL;
}

static struct object *new_object(struct model *model) {
  struct object *object = calloc(1, sizeof *object);
  if (!object || !vector_push(&model->objects, object)) {
    free(object);
    model->full = true;
    return NULL;
  }
  object->id = model->objects.count;
  return object;
}

struct space *model_new_space(struct model *model, int32_t pid) {
  struct object *memory = new_object(model);
  struct space *space = memory ? calloc(1, sizeof *space) : NULL;
  if (!space || !vector_push(&model->spaces, space)) {
    free(space);
    model->full = true;
    return NULL;
  }
  space->pid = pid;
  space->memory = memory;
  memory->owner = space;
  return space;
}

struct object *model_find_object(const struct model *model, uint64_t device, uint64_t inode) {
  struct object key = {.device = device, .inode = inode};
  struct object **found = tfind(&key, &model->shared_objects, by_file);
  return found ? *found : NULL;
}

struct object *model_object(struct model *model, uint64_t device, uint64_t inode) {
  struct object *object = model_find_object(model, device, inode);
  if (object || !(object = new_object(model))) return object;
  object->device = device;
  object->inode = inode;
  return model_check(model, tsearch(object, &model->shared_objects, by_file)) ? object : NULL;
}

uint64_t model_new_backing(struct model *model, struct backing backing) {
  if (backing.file) {
    backing.file = strdup(backing.file);
    if (!model_check(model, backing.file)) return UNMAPPED;
  }
  if (model_check(model, vector_push(&model->backings, backing))) return model->backings.count - 1;
  free(backing.file);
  return UNMAPPED;
}

void model_note(struct model *model, struct journal *journal, struct span span, uint16_t kind,
                uint64_t data) {
  struct journal_entry entry = {span, data, model->now - model->early, kind, model->early};
  model_check(model, ++model->entry_count + model->views.count < MAX_ENTRIES &&
                         journal_append(journal, entry));
}

struct object *model_resolve(const struct model *model, const struct space *space, uint64_t backing,
                             uint64_t *delta) {
  const struct backing *found = &model->backings.items[backing];
  *delta = found->shared ? found->delta : 0;
  return found->shared ? found->object : space->memory;
}

struct space *model_space_during(const struct model *model, int32_t tid, uint64_t event) {
  const struct task *task = model_find_task(model, tid);
  if (!task || !task->spaces.count) return NULL;
  size_t count;
  vector_partition(count, &task->spaces, joined, joined->event < event);
  return task->spaces.items[count ? count - 1 : 0].space;
}
