/* The whole history of a recording's memory: its tasks, their address spaces, and the objects that
 * those map. Frames add to it in order; nothing is ever taken out. */
#ifndef JITSRC_TRACE_MODEL_H
#define JITSRC_TRACE_MODEL_H

#include "trace/index.h"
#include "trace/journal.h"
#include "trace/syscallbuf.h"

/* The kinds of entry in an object's `contents`, and what their `data` is. */
enum content {
  CONTENT_UNKNOWN,
  CONTENT_ZEROED,
  CONTENT_FILE,    /* The backing that names the file. */
  CONTENT_MOVED,   /* The old address less the new. */
  CONTENT_WRITTEN, /* By the entry's event. */
  CONTENT_FORKED,  /* The parent's tid. */
  CONTENT_FLUSH,   /* The index in `flushes`. */
  CONTENT_EARLIER, /* From before the recording. */
};

/* Memory with an identity: a shared file or segment, or a space's private memory. */
struct object {
  uint64_t device, inode; /* The key of a shared one. */
  uint64_t id;
  struct space *owner; /* Of private memory. */
  struct journal contents;
  struct journal views; /* `data` is the list of writable views. */
  uint64_t mapped_bytes;
  uint32_t last_seen_at; /* When it was last mapped, or `mapped_bytes` last fell to 0. */
  bool made_here;        /* The recording created it, empty. */
};

/* A node of an immutable list. Lists are indices into the model's `views`, and 0 is empty. */
struct view {
  struct space *space;
  uint64_t delta; /* The offset less the address. */
  uint64_t next;
};

/* What a mapping maps. */
struct backing {
  struct object *object; /* Of a shared mapping, or of a private one whose file has been shared. */
  bool shared;
  char *file;     /* NULL if anonymous. */
  uint64_t delta; /* The offset in the file less the address. */
};

static inline bool backing_is_syscall_buffer(const struct backing *backing) {
  return backing->shared && backing->file && strstr(backing->file, "rr-shared-syscallbuf");
}

/* Indices in the model's `backings`. */
enum { UNMAPPED, PRIVATE_ANONYMOUS };

/* The `kind` of an entry in a space's `maps`. The first three are mmap's own. */
enum {
  MAPPING_WRITE = 2,
  MAPPING_EXECUTE = 4,
  MAPPING_PROTECTION = 7,
  MAPPING_DONTFORK = 8,
  MAPPING_WIPEONFORK = 16,
};

/* Buffered calls that change memory with no store, and so at an address that the trace lacks. */
enum hidden_kind { HIDDEN_PROC_MEM, HIDDEN_MADVISE, HIDDEN_READ, HIDDEN_KIND_COUNT };

struct hidden_call {
  uint32_t event;
  struct space *caller;
};

struct space {
  int32_t pid;
  unsigned users;
  struct object *memory;
  uint64_t own_view;        /* The list of the one view that `memory` can have. */
  struct journal maps;      /* `data` is the backing. */
  VECTOR(struct span) runs; /* The events in which it ran. */
  VECTOR(struct hidden_call) hidden[HIDDEN_KIND_COUNT];
};

struct membership {
  uint32_t event;
  struct space *space;
};

/* Every thread that has had one tid. */
struct task {
  int32_t tid;
  struct space *space; /* The latest. */
  VECTOR(struct membership) spaces;
  bool alive;
  uint64_t sp;              /* As last seen. */
  struct file_table *files; /* Made on first use. */
};

struct event {
  uint64_t pc;
  const struct system_call *call;
  float seconds;
  int32_t tid;
  uint8_t kind; /* enum frame_kind */
  bool prints, instant;
  uint64_t signature;
};

struct model {
  VECTOR(struct event) events; /* Event N is at N - 1. */
  VECTOR(struct object *) objects;
  VECTOR(struct space *) spaces;
  VECTOR(struct backing) backings;
  VECTOR(struct view) views;
  VECTOR(struct flush) flushes;
  void *tasks, *shared_objects; /* tsearch() trees */

  /* The time given to what is added. */
  uint32_t now;
  bool early;

  size_t entry_count;
  bool full; /* Memory or the limit ran out, so what was being added is incomplete. */
};

/* False if out of memory. Call model_deinit() either way. */
bool model_init(struct model *model);
void model_deinit(struct model *model);

/* Passes `ok` on, having noted a failure. */
static inline bool model_check(struct model *model, bool ok) {
  model->full |= !ok;
  return ok;
}

/* Those that make something give NULL, or UNMAPPED, once the model is full. */
struct task *model_find_task(const struct model *model, int32_t tid);
struct task *model_task(struct model *model, int32_t tid);
struct space *model_new_space(struct model *model, int32_t pid);
struct object *model_find_object(const struct model *model, uint64_t device, uint64_t inode);
struct object *model_object(struct model *model, uint64_t device, uint64_t inode);
/* Copies the file's name. */
uint64_t model_new_backing(struct model *model, struct backing backing);

/* Adds an entry dated now. */
void model_note(struct model *model, struct journal *journal, struct span span, uint16_t kind,
                uint64_t data);

/* The object behind a mapping, and through `delta` its offsets less the addresses. */
struct object *model_resolve(const struct model *model, const struct space *space, uint64_t backing,
                             uint64_t *delta);

/* The space of `tid` during `event`; before the thread began, the one that it began in. */
struct space *model_space_during(const struct model *model, int32_t tid, uint64_t event);

#endif
