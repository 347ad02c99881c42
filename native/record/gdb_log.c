/* The log hangs from a static variable, which a stripped gdb has no symbol for. So each word of
 * gdb's data is tried as that. Nothing is followed that is not mapped, and nothing is written. */
#include "record/gdb_log.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>

#include "trace/journal.h"

/* These mirror gdb's own structures. A value that fits is held in place of its pointer. */
struct gdb_register {
  uint16_t number, size;
  const uint8_t *value[2];
};

struct gdb_memory {
  uint64_t address;
  int32_t size;
  uint8_t flag; /* In a list, that it is stuck; in a deque, that it is not. */
  const uint8_t *value[1];
};

/* Until gdb 17: a list in which each instruction's effects are followed by an end. */
struct gdb_node {
  const struct gdb_node *previous, *next;
  enum { NODE_END, NODE_REGISTER, NODE_MEMORY } type;
  union {
    struct gdb_register reg;
    struct gdb_memory memory;
    struct {
      int32_t signal;
      uint64_t number;
    } end;
  };
};

/* From gdb 18: a std::deque of instructions, each with a std::vector of std::variant. */
struct gdb_variant {
  union {
    struct gdb_register reg;
    struct gdb_memory memory;
  };
  uint8_t is_memory;
};

struct gdb_instruction {
  uint32_t number;
  int32_t signal;
  uint8_t has_signal;
  const struct gdb_variant *effects, *effects_end, *capacity_end;
  struct gdb_register pc;
};

struct gdb_deque {
  const void *map;
  size_t map_size;
  struct gdb_iterator {
    const struct gdb_instruction *current, *first, *last, *const *node;
  } start, finish;
};

struct reader {
  const struct log_query *query;
  struct log *log;
  VECTOR(struct span) mapped; /* Our own process's data. */
  struct span recent;
  struct step step; /* The one being read. */
  bool signalled;   /* It is the delivery of a signal. */
  bool full;
};

static bool list_mappings(struct reader *reader) {
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps) return true;
  char *line = NULL, *rest;
  size_t capacity;
  bool ok = true;
  while (ok && getline(&line, &capacity, maps) > 0) {
    struct span span = {.start = strtoull(line, &rest, 16)};
    span.end = strtoull(rest + 1, &rest, 16);
    if (strncmp(rest, " rw-p", 5) != 0) continue;
    if (reader->mapped.count && reader->mapped.items[reader->mapped.count - 1].end == span.start)
      span.start = reader->mapped.items[--reader->mapped.count].start;
    ok = vector_push(&reader->mapped, span);
  }
  free(line);
  fclose(maps);
  return ok;
}

static bool readable(struct reader *reader, const void *pointer, size_t size) {
  uintptr_t address = (uintptr_t)pointer;
  if (address % sizeof(void *)) return false;
  if (!span_holds(reader->recent, address)) {
    size_t at;
    vector_partition(at, &reader->mapped, span, span->end <= address);
    if (at == reader->mapped.count || address < reader->mapped.items[at].start) return false;
    reader->recent = reader->mapped.items[at];
  }
  return size <= reader->recent.end - address;
}

static bool add_effect(struct reader *reader, struct effect effect, const uint8_t *const *value,
                       size_t whole_size, size_t room) {
  const void *bytes = whole_size > room ? (const void *)*value : (const void *)value;
  if (!readable(reader, bytes, whole_size)) return false;
  reader->full = effect.size && !log_add_effect(reader->log, effect, bytes);
  return !reader->full;
}

static bool add_register(struct reader *reader, const struct gdb_register *reg) {
  if (reg->number >= reader->query->slot_count) return false;
  struct slot slot = reader->query->slots[reg->number];
  struct effect effect = {slot.offset, .size = slot.size < reg->size ? slot.size : reg->size};
  reader->step.runs |= effect.size && effect.address == offsetof(struct register_file, general.pc);
  return add_effect(reader, effect, reg->value, reg->size, sizeof reg->value);
}

static bool add_memory(struct reader *reader, const struct gdb_memory *memory, bool stuck) {
  struct effect effect = {memory->address, 0, memory->size, .in_memory = true, .stuck = stuck};
  return memory->size >= 0 &&
         add_effect(reader, effect, memory->value, memory->size, sizeof memory->value);
}

/* gdb notes a signal on the instruction before its delivery. */
static bool end_step(struct reader *reader, uint32_t next_number, bool then_signal) {
  struct log *log = reader->log;
  reader->step.runs &= !reader->signalled;
  reader->full = !vector_push(&log->steps, reader->step);
  reader->step = (struct step){.first_effect = log->effects.count, .number = next_number};
  reader->signalled = then_signal;
  return !reader->full;
}

static bool read_list(struct reader *reader, const struct gdb_node *node) {
  const struct log_query *query = reader->query;
  if (node->previous || node->type != NODE_END) return false;
  for (const struct gdb_node *next; (next = node->next); node = next) {
    if (!readable(reader, next, sizeof *next) || next->previous != node) return false;
    bool ok = false;
    if (next->type == NODE_REGISTER) ok = add_register(reader, &next->reg);
    if (next->type == NODE_MEMORY) ok = add_memory(reader, &next->memory, next->memory.flag);
    if (next->type == NODE_END)
      ok = next->end.number >= query->lowest && next->end.number > reader->step.number &&
           end_step(reader, next->end.number, next->end.signal);
    if (!ok) return false;
  }
  return reader->log->steps.count && reader->step.number;
}

static bool read_instruction(struct reader *reader, const struct gdb_instruction *instruction) {
  size_t size = (uintptr_t)instruction->effects_end - (uintptr_t)instruction->effects;
  if (instruction->number < reader->step.number || size % sizeof *instruction->effects ||
      (size && !readable(reader, instruction->effects, size)) ||
      !add_register(reader, &instruction->pc))
    return false;
  for (const struct gdb_variant *each = instruction->effects; each != instruction->effects_end;
       each++)
    if (!(each->is_memory ? add_memory(reader, &each->memory, !each->memory.flag)
                          : add_register(reader, &each->reg)))
      return false;
  reader->step.number = instruction->number;
  return end_step(reader, instruction->number + 1, instruction->has_signal);
}

static bool read_deque(struct reader *reader, const struct gdb_deque *deque) {
  struct gdb_iterator at = deque->start;
  size_t block = (uintptr_t)at.last - (uintptr_t)at.first;
  if (!block || block % sizeof *at.current || !readable(reader, at.node, sizeof(void *)) ||
      *at.node != at.first || !readable(reader, at.current, sizeof *at.current) ||
      at.current->number != reader->query->lowest)
    return false;
  while (at.current != deque->finish.current) {
    if (!readable(reader, at.current, sizeof *at.current) || !read_instruction(reader, at.current))
      return false;
    if ((uintptr_t)++at.current - (uintptr_t)at.first != block) continue;
    if (!readable(reader, ++at.node, sizeof(void *))) return false;
    at.current = at.first = *at.node;
  }
  return true;
}

static bool try_root(struct reader *reader, const void *root, bool is_deque) {
  struct log *log = reader->log;
  log->steps.count = log->effects.count = log->bytes.count = 0;
  log->numbers_next = is_deque;
  reader->step = (struct step){0};
  reader->signalled = false;
  return !reader->full && (is_deque ? read_deque(reader, root) : read_list(reader, root)) &&
         log->steps.count == reader->query->count && end_step(reader, 0, false);
}

/* The program itself comes first, and gives 1 if it has the log. */
static int search_program(struct dl_phdr_info *program, size_t size, void *context) {
  (void)size;
  struct reader *reader = context;
  for (size_t i = 0; i < program->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
    struct span data = span_of(program->dlpi_addr + segment->p_vaddr, segment->p_memsz);
    for (uintptr_t at = data.start & -sizeof(void *); at < data.end; at += sizeof(void *)) {
      const void *root = (const void *)at;
      if (readable(reader, root, sizeof(struct gdb_deque)) &&
          (try_root(reader, root, false) || try_root(reader, root, true)))
        return 1;
    }
  }
  return -1;
}

enum status gdb_log_copy(const struct log_query *query, struct log *log) {
  struct reader reader = {query, log, .full = false};
  reader.full = !list_mappings(&reader);
  bool found = dl_iterate_phdr(search_program, &reader) == 1;
  vector_deinit(&reader.mapped);
  return found ? STATUS_OK : reader.full ? STATUS_NO_MEMORY : STATUS_FAILED;
}
