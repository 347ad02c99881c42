/* Answers one question about a recording: what last wrote these bytes before this moment? */
#ifndef JITSRC_HISTORY_HISTORY_H
#define JITSRC_HISTORY_HISTORY_H

#include "history/spans.h"
#include "history/timeline.h"

enum { MAX_KNOWN_LOADS = 128 };

struct bounds {
  uint64_t start, end;
};

struct range;

struct history {
  struct timeline timeline;
  struct code code;
  struct stacks stacks;
  struct spans spans;
  VECTOR(struct write *) loose; /* Writes that are in no span. Owned. */
  struct unwinder *unwinder;
  struct patterns *patterns; /* May be NULL. */
  struct host host;
  VECTOR(struct bounds) constants; /* The modules' read-only mappings. */
  bool skip_protected; /* Jump over the parts of the recording in which no store can land. */
  bool defers_names;   /* New stacks are left to history_name_stack: most will be in no answer. */
  bool may_echo;       /* A survey is about to repeat the program's output anyway. */
  /* The ends of instructions that only load, which a watchpoint need not stop for. */
  uint64_t loads[MAX_KNOWN_LOADS];
  size_t load_count;
  /* If set, it is called in place of running back from `cursor`, in a search from `before`, and its
   * status is the search's. So many questions can be collected, and answered by one forward run. */
  enum status (*defer)(void *context, const struct range *, const struct moment *cursor,
                       const struct moment *before);
  void *defer_context;
};

/* Borrows all that it is given. False if memory runs out, or the architecture has no decoder. */
bool history_init(struct history *history, struct target *target, struct trace_index *index,
                  struct unwinder *unwinder, struct host host);
/* Deletes no checkpoint: the target may be gone. */
void history_deinit(struct history *history);
/* Frees every write and stack. */
void history_forget(struct history *history);

/* A run of bytes, and the thread in whose process they are at `address`. */
struct range {
  struct cells cells;
  uint64_t address;
  int32_t thread;
  bool nonzero; /* It is known to hold something, so no system call has just cleared it. */
};

/* The range at an address at a moment, cut short where its cells stop being neighbours. */
struct range history_range(struct history *history, uint64_t address, uint64_t size,
                           const struct moment *moment);

static inline struct range range_part(struct range range, int64_t offset, uint64_t size) {
  range.cells.first.offset += offset;
  range.cells.size = size;
  range.address += offset;
  return range;
}

struct finding {
  struct write *write; /* It lasts until history_forget. If NULL, the rest says why. */
  enum {
    FOUND_NOTHING, /* Not as far back as was asked, or as the recording can be run. */
    FOUND_ZEROED,
    FOUND_FILE,
    FOUND_FORK,
  } ending;
  struct stretch stretch;
  int32_t foreign_pid; /* A process, not watched, that could have written there since. */
};

/* Looks no further back than `floor`, if that is given, but may find an earlier write. */
enum status history_last_write(struct history *history, struct range range,
                               const struct moment *before, const struct moment *floor,
                               struct finding *finding);

bool history_is_constant(const struct history *history, uint64_t address);

/* Lets watchpoints pass an instruction, if it can only load. True if that is news. */
bool history_note_load(struct history *history, const struct insn *insn);
struct trap_filter history_load_filter(const struct history *history);

/* A write at the present stop, with its stack, and memory as it is now for `before`. The stop's
 * registers are those before `insn`, which may be NULL. */
enum status history_new_write(struct history *history, const struct stop *stop,
                              const struct insn *insn, enum write_kind kind, struct range written,
                              struct write **write);

/* Tells the host of a write's stack, if that is still to do. It goes there, if `may_go`. */
enum status history_name_stack(struct history *history, const struct write *write, bool may_go);

/* Keeps a write that is in no span, or frees it if memory runs out. */
enum status history_keep(struct history *history, struct write *write);

#endif
